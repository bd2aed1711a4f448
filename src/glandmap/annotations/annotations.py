"""The outlines of one file, with their labels, and their place on a slide."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from shapely import MultiPolygon

from glandmap.annotations.drawing import Drawing, Space
from glandmap.annotations.names import Ignore, LabelMap, Meaning, listed
from glandmap.annotations.polygons import repaired, union
from glandmap.annotations.raster import rasterise_window
from glandmap.annotations.shapes import Shape, unions, without_overlaps
from glandmap.errors import FileError
from glandmap.geometry import UM2_PER_MM2, PixelFrame
from glandmap.labels import Cover, Label

if TYPE_CHECKING:
    from glandmap.slides import Tissue

# An outline with less tissue than this misses it. A loose ring around a thin core holds more.
MIN_TISSUE_SHARE = 0.02
# Stray marks are allowed, up to this share of the outlined area.
MAX_STRAY_SHARE = 0.25
MASK_SHAPE_TOLERANCE = 0.01

_ASK = "Was it drawn on this slide, at full resolution?"


class Annotations:
    """What `read_annotations` returns. Areas by name need neither a slide nor known labels."""

    def __init__(self, path: Path, drawing: Drawing, labels: LabelMap, mpp: float | None = None) -> None:
        self.path = path
        self.format = drawing.format
        self.left_out = drawing.left_out
        self.mask_size_px = drawing.mask_size_px
        self.mpp = mpp or drawing.mpp
        self._drawing = drawing
        kinds = {(mark.names, mark.title, mark.hints): mark for mark in drawing.marks}
        meanings = {kind: labels.interpret(mark) for kind, mark in kinds.items()}
        self._named = [(*meanings[mark.names, mark.title, mark.hints], mark) for mark in drawing.marks]
        # A mask value that is too rare to have been traced is still a name in the file.
        traced = {name for name, _ in meanings.values()}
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
        }

    def shapes_um(self, frame: PixelFrame) -> list[Shape]:
        """Return each outline that is not ignored, as drawn but cut to the slide's edges."""
        scale, shift = self._placement(frame)
        kept = [entry for entry in self._named if entry[1] is not Ignore.IGNORE]
        drawn = np.array([mark.geometry for _, _, mark in kept], dtype=object)
        placed = shapely.transform(drawn, lambda xy: (xy - shift) * scale)
        slide = shapely.box(0, 0, frame.bounds.width, frame.bounds.height)
        shapes = []
        for (name, meaning, mark), geometry in zip(kept, map(repaired, placed), strict=True):
            if not slide.covers(geometry) and (geometry := union([geometry & slide])).is_empty:
                raise FileError(
                    self.path, f"has an outline, {listed([name])}, that lies off the slide. {_ASK}"
                )
            shapes.append(Shape(name, meaning if isinstance(meaning, Label) else None, geometry, mark.title))
        return shapes

    def outlines_um(self, frame: PixelFrame) -> dict[Label, MultiPolygon]:
        """Return the area of each label, or stop if a name is not understood.

        Labels do not overlap: the smaller outline wins, and a grade wins over ungraded cancer. EPE alone
        stays as drawn, because it says where cancer lies and not what it is.
        """
        self.require_labels()
        shapes = self.shapes_um(frame)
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

    def _placement(self, frame: PixelFrame) -> tuple[tuple[float, float], tuple[int, int]]:
        """Return the µm in one unit of the file's x and y, and where the file puts the slide's corner."""
        space = self._drawing.space
        if space is Space.GLASS:
            raise FileError(self.path, "can be placed only with the NDPI slide that it was drawn on")
        if self.mask_size_px is None:
            return (frame.mpp_x, frame.mpp_y), frame.origin_px if space is Space.WHOLE_PLANE else (0, 0)
        width, height = self.mask_size_px
        # Reducing a mask rounds each of its sides by up to a pixel.
        tolerance = MASK_SHAPE_TOLERANCE + 1 / width + 1 / height
        if abs(width / frame.width_px * frame.height_px / height - 1) > tolerance:
            sizes = (
                f"{width} × {height} px, not the shape of its slide ({frame.width_px} × {frame.height_px} px)"
            )
            raise FileError(self.path, f"is {sizes}; a mask covers the whole slide, at any scale")
        return (frame.bounds.width / width, frame.bounds.height / height), (0, 0)
