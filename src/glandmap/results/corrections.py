"""A pathologist's edits: an ordered list, kept in corrections.geojson apart from the model's output.

An edit holds the areas that it decides, in level-0 pixels as QuPath counts them, and never a lesion's
number. So it keeps its meaning under another model, another threshold or a corrected pixel size.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from pathlib import Path
from secrets import token_hex
from typing import Any, Final, Self

import shapely
from shapely import MultiPolygon

from glandmap.annotations.export import DECIMALS
from glandmap.annotations.polygons import repaired
from glandmap.errors import FileError, blaming
from glandmap.files import atomic_file
from glandmap.geometry import PixelFrame
from glandmap.labels import Label
from glandmap.pathology.lesions import Outlines
from glandmap.pathology.shapes import multipolygon
from glandmap.results.palette import label_colour

CORRECTIONS = "corrections.geojson"
FORMAT_VERSION: Final = 1


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    REGRADE = "regrade"
    DRAW = "draw"
    CUT = "cut"
    CHECK = "check"  # the whole slide is right as it stands

    @property
    def judges_a_lesion(self) -> bool:
        return self in (Action.ACCEPT, Action.REJECT, Action.REGRADE)


@dataclass(frozen=True)
class Edit:
    """One decision. What it found to be no cancer has the label `BENIGN`."""

    action: Action
    areas_px: dict[Label, MultiPolygon] = field(compare=False, repr=False)
    id: str = field(default_factory=lambda: token_hex(8))
    made: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    @classmethod
    def of(cls, action: Action, areas_um: Outlines, frame: PixelFrame) -> Self:
        """Make an edit from areas that do not overlap. Rounding them now lets the file hold them exactly."""
        mpp = frame.mpp_x, frame.mpp_y
        slide = shapely.box(0, 0, frame.width_px, frame.height_px)
        rounded = {}
        for label, area in areas_um.items():
            exact = multipolygon(repaired(shapely.transform(area, lambda xy: xy / mpp)))
            rounded[label] = multipolygon(shapely.intersection(exact, slide, grid_size=10**-DECIMALS))
        return cls(action, {label: area for label, area in rounded.items() if not area.is_empty})

    def areas_um(self, frame: PixelFrame) -> dict[Label, MultiPolygon]:
        mpp = frame.mpp_x, frame.mpp_y
        return {
            label: multipolygon(repaired(shapely.transform(area, lambda xy: xy * mpp)))
            for label, area in self.areas_px.items()
        }


@dataclass(frozen=True)
class Corrections:
    """The edits, oldest first, of the slide that has this fingerprint."""

    slide: str
    edits: tuple[Edit, ...] = ()

    @property
    def whole_slide(self) -> bool:
        return any(edit.action is Action.CHECK for edit in self.edits)

    @cached_property
    def revision(self) -> str:
        """Changes with every edit and undo."""
        return hashlib.sha256(" ".join(edit.id for edit in self.edits).encode()).hexdigest()[:16]


def read_corrections(folder: Path) -> Corrections | None:
    """Return the corrections in a result's folder, if it has any."""
    path = folder / CORRECTIONS
    if not path.exists():
        return None
    try:
        with blaming(path, "read"):
            document = json.loads(path.read_bytes())
        header = document["glandmap"]
        if (version := header["format_version"]) != FORMAT_VERSION:
            raise FileError(path, f"has format version {version}; update glandmap to open it")
        by_edit = groupby(document["features"], key=lambda feature: feature["properties"]["metadata"]["edit"])
        return Corrections(str(header["slide"]), tuple(_edit(list(features)) for _, features in by_edit))
    except (
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        RecursionError,
        shapely.GEOSException,
    ) as error:
        cause = "is damaged, or was saved by another program; restore it, or move it away to drop the review"
        raise FileError(path, cause) from error


def write_corrections(folder: Path, corrections: Corrections) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "slide": corrections.slide})
    features = ",\n".join(_features(corrections.edits))
    with atomic_file(folder / CORRECTIONS) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(f'{{"type": "FeatureCollection", "glandmap": {header}, "features": [\n{features}\n]}}\n')
        # Unlike every other output, this one cannot be made again after a power cut.
        file.flush()
        os.fsync(file.fileno())


def _features(edits: Iterable[Edit]) -> Iterator[str]:
    for number, edit in enumerate(edits, 1):
        for label, area in edit.areas_px.items():
            properties = {
                "objectType": "annotation",
                "name": f"Edit {number}: {edit.action}",
                "classification": {"name": label, "color": label_colour(label)},
                "metadata": {"edit": edit.id, "action": edit.action, "made": edit.made.isoformat()},
            }
            geometry = shapely.to_geojson(area)
            yield f'{{"type": "Feature", "properties": {json.dumps(properties)}, "geometry": {geometry}}}'


def _edit(features: list[Any]) -> Edit:
    facts = features[0]["properties"]["metadata"]
    areas = {
        Label(feature["properties"]["classification"]["name"]): multipolygon(
            shapely.from_geojson(json.dumps(feature["geometry"]))
        )
        for feature in features
    }
    return Edit(Action(facts["action"]), areas, str(facts["edit"]), datetime.fromisoformat(facts["made"]))
