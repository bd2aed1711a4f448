"""The outlines of one file, with their labels, and their place on a slide."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.drawing import Drawing, Mark, Space
from glandmap.annotations.names import Ignore, LabelMap, Meaning, listed, may_be_hole
from glandmap.annotations.polygons import repaired, union
from glandmap.annotations.raster import rasterise_window
from glandmap.annotations.shapes import Shape, unions, without_overlaps
from glandmap.errors import FileError, GlandmapWarning
from glandmap.geometry import UM2_PER_MM2, PixelFrame, Scene
from glandmap.labels import Cover, Label
from glandmap.notices import Notice

if TYPE_CHECKING:
    from glandmap.slides import Tissue

# An outline with less tissue than this misses it. A loose ring around a thin core holds more.
MIN_TISSUE_SHARE = 0.02
# Stray marks are allowed, up to this share of the outlined area.
MAX_STRAY_SHARE = 0.25
MASK_SHAPE_TOLERANCE = 0.01

_ASK = "Was it drawn on this slide, at full resolution?"
_NO_AREA = "without an area, so not counted. Close any that is meant as an outline."
_NO_PARENT = "in no outline of the same layer, so not cut out. A hole belongs in its outline's layer."


class Annotations:
    """What `read_annotations` returns. Areas by name need neither a slide nor known labels."""

    def __init__(self, path: Path, drawing: Drawing, labels: LabelMap, mpp: float | None = None) -> None:
        self.path = path
        self.format = drawing.format
        self.left_out = drawing.left_out
        self.mask_size_px = drawing.mask_size_px
        self.mpp = mpp or drawing.mpp
        self._drawing = drawing
        self._labels = labels
        self._named = self._read(drawing.marks)
        # A mask value that is too rare to have been traced is still a name in the file.
        traced = {name for name, _, _ in self._named}
        self._untraced = {
            name: labels.meaning(name) for name in drawing.mask_counts_px or () if name not in traced
        }

    def __repr__(self) -> str:
        return f"<Annotations {self.path.name}: {self.format}, {listed(self.meanings()) or 'no outlines'}>"

    def meanings(self) -> dict[str, list[Meaning | None]]:
        """Return, for each name, what its outlines are taken for. None stands for "not understood"."""
        found: dict[str, dict[Meaning | None, None]] = defaultdict(dict)
        for name, meaning in [*(entry[:2] for entry in self._named), *self._untraced.items()]:
            found[name][meaning] = None
        return {name: list(meanings) for name, meanings in found.items()}

    @property
    def unknown_names(self) -> list[str]:
        return [name for name, meanings in self.meanings().items() if None in meanings]

    def require_labels(self) -> None:
        """Stop if any name is not understood."""
        if unknown := self.unknown_names:
            kind = "values" if self.mask_size_px else "names"
            raise FileError(
                self.path,
                f"has {kind} that are not understood: {listed(unknown)}. "
                "Give each a label, or 'ignore', in a label file (--labels, with columns name and label)",
            )

    def notices(self) -> list[Notice]:
        """Return what was drawn and does not count, although it was probably meant to."""
        lines = [
            name for name, meaning, mark in self._read(self._drawing.open_marks) if _matters(meaning, mark)
        ]
        holes = [
            name for name, meaning, _ in self._read(self._drawing.stray_holes) if meaning is not Ignore.IGNORE
        ]
        return [
            Notice(
                code=code,
                message=f"{self.path.name} has {len(names):,} {one if len(names) == 1 else many} "
                f"({listed(dict.fromkeys(names), 5)}) {advice}",
            )
            for code, names, one, many, advice in [
                ("open_line", lines, "open line or point", "open lines or points", _NO_AREA),
                ("stray_negative", holes, "negative region", "negative regions", _NO_PARENT),
            ]
            if names
        ]

    def warn(self) -> None:
        """Give the notices as warnings, for work whose result has no list of notices."""
        for notice in self.notices():
            warnings.warn(notice.message, GlandmapWarning, stacklevel=2)

    def _read(self, marks: Sequence[Mark]) -> list[tuple[str, Meaning | None, Mark]]:
        kinds = {(mark.names, mark.title, mark.hints): mark for mark in marks}
        meanings = {kind: self._labels.interpret(mark) for kind, mark in kinds.items()}
        return [(*meanings[mark.names, mark.title, mark.hints], mark) for mark in marks]

    def area_px2(self) -> dict[str, float]:
        """Return the area under each name as written, in level-0 pixels (for a mask, in its own)."""
        unit_px2, _ = self._unit_px2_um2()
        if unit_px2 is None:
            cause = "counts nanometres, not pixels; keep it beside its NDPI slide, or give mpp"
            raise FileError(self.path, cause)
        return {name: area * unit_px2 for name, area in self._areas().items()}

    def _unit_px2_um2(self) -> tuple[float | None, float | None]:
        """Return the file's unit of area in pixels and in µm², as far as they are known."""
        if self._drawing.space is Space.GLASS:
            return self.mpp and self.mpp**-2, 1.0
        return 1.0, self.mpp and self.mpp**2

    def _areas(self) -> dict[str, float]:
        if self._drawing.mask_counts_px is not None:
            return {name: float(count) for name, count in self._drawing.mask_counts_px.items()}
        by_name = unions((name, mark.geometry) for name, _, mark in self._named)
        return {name: geometry.area for name, geometry in by_name.items()}

    def describe(self) -> dict[str, Any]:
        """Return what the file holds, ready for JSON. An area that needs an unknown scale is None."""
        areas = self._areas()
        unit_px2, unit_um2 = self._unit_px2_um2()
        counts = Counter(name for name, _, _ in self._named)
        classes = [
            {
                "name": name,
                "labels": meanings,
                "outlines": counts[name],
                "area_px2": unit_px2 and areas[name] * unit_px2,
                "area_mm2": unit_um2 and areas[name] * unit_um2 / UM2_PER_MM2,
            }
            for name, meanings in self.meanings().items()
        ]
        return {
            "format": self.format,
            "mpp": self.mpp,
            "mask_size_px": self.mask_size_px,
            "classes": classes,
            "unknown_names": self.unknown_names,
            "left_out": self.left_out,
            "notices": [notice.model_dump() for notice in self.notices()],
        }

    def shapes_um(self, frame: PixelFrame, *, with_holes: bool = False) -> list[Shape]:
        """Return each outline that is not ignored, as drawn but cut to the slide's edges.

        `with_holes` adds, without a label, the ignored outlines that take area from larger ones.
        """
        kept = [entry for entry in self._named if entry[1] is not Ignore.IGNORE]
        placed = self._placed([mark for _, _, mark in kept], frame)
        slide = shapely.box(0, 0, frame.bounds.width, frame.bounds.height)
        shapes = []
        for (name, meaning, mark), geometry in zip(kept, placed, strict=True):
            if not slide.covers(geometry) and (geometry := union([geometry & slide])).is_empty:
                raise FileError(
                    self.path, f"has an outline, {listed([name])}, that lies off the slide. {_ASK}"
                )
            shapes.append(Shape(name, meaning if isinstance(meaning, Label) else None, geometry, mark.title))
        return shapes + self._holes_um(frame) if with_holes and not self.mask_size_px else shapes

    def _holes_um(self, frame: PixelFrame) -> list[Shape]:
        drawn = [*self._named, *self._read(self._drawing.stray_holes)]
        holes = [
            (name, mark) for name, meaning, mark in drawn if meaning is Ignore.IGNORE and may_be_hole(name)
        ]
        placed = self._placed([mark for _, mark in holes], frame)
        return [Shape(name, None, geometry) for (name, _), geometry in zip(holes, placed, strict=True)]

    def outlines_um(self, frame: PixelFrame) -> dict[Label, MultiPolygon]:
        """Return the area of each label, or stop if a name is not understood.

        Labels do not overlap: the smaller outline wins, and a grade wins over ungraded cancer. EPE alone
        may overlap, because it says where cancer lies and not what it is. An ignored outline is a hole in a
        larger one.
        """
        self.require_labels()
        shapes = self.shapes_um(frame, with_holes=True)
        if self.mask_size_px:
            return unions((shape.label, shape.geometry) for shape in shapes if shape.label)
        return without_overlaps(shapes)

    def check_on_tissue(self, frame: PixelFrame, tissue: "Tissue") -> None:
        """Stop if the outlines miss the tissue, as those of another slide or another origin do."""
        outlined = stray = 0.0
        for shape in self.shapes_um(frame):
            window, shares = rasterise_window(shape.geometry, tissue.cover.shape, tissue.mpp)
            area = shares.sum()
            outlined += area
            stray += area * (shares[tissue.cover[window] != Cover.GLASS].sum() < MIN_TISSUE_SHARE * area)
        if stray > MAX_STRAY_SHARE * outlined:
            raise FileError(
                self.path, f"has outlines that miss the tissue ({stray / outlined:.0%} by area). {_ASK}"
            )

    def _placed(self, marks: Sequence[Mark], frame: PixelFrame) -> list[BaseGeometry]:
        scene = frame.scene_for(self.path.name)
        scale, shift = self._placement(frame, scene)
        drawn = np.array([mark.geometry for mark in marks], dtype=object)
        placed = shapely.transform(drawn, lambda xy: (xy - shift) * scale + (scene.left_um, scene.top_um))
        return list(map(repaired, placed))

    def _placement(self, frame: PixelFrame, scene: Scene) -> tuple[tuple[float, float], tuple[int, int]]:
        """Return the µm in one unit of the file's x and y, and where the file puts the scene's corner."""
        space = self._drawing.space
        if space is Space.GLASS:
            raise FileError(self.path, "can be placed only with the NDPI slide that it was drawn on")
        if self.mask_size_px is None:
            left, top = frame.qupath_corner_px
            corners = {Space.WHOLE_PLANE: frame.origin_px, Space.QUPATH: (-left, -top)}
            return (scene.mpp_x, scene.mpp_y), corners.get(space, (0, 0))
        width, height = self.mask_size_px
        # Reducing a mask rounds each of its sides by up to a pixel.
        tolerance = MASK_SHAPE_TOLERANCE + 1 / width + 1 / height
        if abs(width / scene.width_px * scene.height_px / height - 1) > tolerance:
            sizes = (
                f"{width} × {height} px, not the shape of its slide ({scene.width_px} × {scene.height_px} px)"
            )
            raise FileError(self.path, f"is {sizes}; a mask covers the whole slide, at any scale")
        return (scene.bounds.width / width, scene.bounds.height / height), (0, 0)


def _matters(meaning: Meaning | None, mark: Mark) -> bool:
    """A point matters if it is named as cancer, and a straight line with no label is a ruler."""
    if not mark.geometry.length:
        return isinstance(meaning, Label) and meaning.is_cancer
    return isinstance(meaning, Label) or (meaning is None and shapely.count_coordinates(mark.geometry) > 2)
