"""What people draw for phase images: glands and stroma to learn from, and cancer regions to grade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from glandmap.annotations import Annotations, LabelMap, LabelSource, Shape, read_annotations, read_label_map
from glandmap.annotations.masks import name_endings
from glandmap.annotations.names import Ignore, listed
from glandmap.annotations.polygons import MAX_COORDINATE, union
from glandmap.errors import FileError
from glandmap.geometry import PixelFrame
from glandmap.glands import Part
from glandmap.labels import Label
from glandmap.phase.registration import read_registration
from glandmap.tables import name_key

_PARTS = {
    **dict.fromkeys(["gland", "glands", "epithelium"], Part.GLAND),
    **dict.fromkeys(["lumen", "lumens", "lumina"], Part.LUMEN),
    "stroma": Part.STROMA,
}
_MASK_VALUES = {str(part.value): part for part in Part}


@dataclass(frozen=True)
class Drawing:
    """A file of outlines or a mask. With `points`, it was drawn on the stained image."""

    path: Path
    points: Path | None = None
    labels: LabelSource = None

    def marks(self, frame: PixelFrame) -> dict[Part, BaseGeometry]:
        """Return the area marked as gland and as stroma, in µm. Outlines of a diagnosis are passed over."""
        annotations = read_annotations(self.path, labels=self.labels)
        shapes = self._placed(annotations, frame)
        parts = self._parts(annotations)
        if unknown := sorted({shape.name for shape in shapes if shape.name not in parts and not shape.label}):
            raise FileError(
                self.path,
                f"has names or values that are not understood: {listed(unknown)}. Name outlines 'gland' or "
                "'stroma'; in a mask use 1 for stroma and 2 for gland, or one value for all glands",
            )
        marks = {
            part: union(shape.geometry for shape in shapes if parts.get(shape.name) is part)
            for part in (Part.GLAND, Part.STROMA)
        }
        if all(area.is_empty for area in marks.values()):
            raise FileError(
                self.path, "marks no area as gland or stroma; scribble with a brush, not with lines"
            )
        return marks

    def cancer_regions(self, frame: PixelFrame) -> list[Shape]:
        """Return each outline of cancer in µm, less the smaller outlines of other diagnoses that it holds."""
        ignored = LabelMap({**dict.fromkeys(_PARTS, Ignore.IGNORE), **read_label_map(self.labels).entries})
        annotations = read_annotations(self.path, labels=ignored)
        annotations.require_labels()
        shapes = [
            shape
            for shape in self._placed(annotations, frame, with_holes=True)
            if shape.label is not Label.EPE and (shape.label or name_key(shape.name) not in _PARTS)
        ]
        return [
            replace(shape, geometry=shape.geometry - union(_islands(shape, shapes)))
            for shape in shapes
            if shape.label and shape.label.is_cancer
        ]

    def _parts(self, annotations: Annotations) -> dict[str, Part]:
        """Return what the file's names or values stand for."""
        names = {name for name, meanings in annotations.meanings().items() if meanings != [Ignore.IGNORE]}
        if annotations.mask_size_px is None:
            return {name: part for name in names if (part := _PARTS.get(name.strip().casefold()))}
        if names in ({"1"}, {"255"}):
            return dict.fromkeys(names, _named_part(self.path) or Part.GLAND)
        return _MASK_VALUES

    def _placed(
        self, annotations: Annotations, frame: PixelFrame, *, with_holes: bool = False
    ) -> list[Shape]:
        annotations.warn()
        if self.points is None:
            return annotations.shapes_um(frame, with_holes=with_holes)
        matrix = read_registration(self.points, frame)
        width, height = annotations.mask_size_px or (int(MAX_COORDINATE),) * 2
        view = shapely.box(0, 0, frame.bounds.width, frame.bounds.height)
        shapes = []
        # The stained image may show a whole array of cores, so outlines out of view are no fault.
        for shape in annotations.shapes_um(PixelFrame(width, height, 1, 1), with_holes=with_holes):
            moved = shapely.transform(shape.geometry, lambda xy: xy @ matrix[:, :2].T + matrix[:, 2])
            if not (seen := union([shapely.make_valid(moved) & view])).is_empty:
                shapes.append(replace(shape, geometry=seen))
        if not shapes:
            raise FileError(self.points, f"puts every outline of {self.path.name} off the phase image")
        return shapes


def refuse_mixed_masks(drawings: Sequence[Drawing]) -> None:
    """Stop if a mask of 1 alone, which marks glands by itself, is used beside masks in which 1 is stroma."""
    values = {drawing.path: set(read_annotations(drawing.path).meanings()) for drawing in drawings}
    if any("2" in names for names in values.values()):
        for path, names in values.items():
            if names == {"1"} and _named_part(path) is None:
                cause = "holds only 1, which could be gland or stroma; end its name with _glands or _stroma"
                raise FileError(path, cause)


def _named_part(mask: Path) -> Part | None:
    return _PARTS.get(name_endings(mask)[-1].casefold())


def _islands(shape: Shape, shapes: list[Shape]) -> list[BaseGeometry]:
    return [
        other.geometry
        for other in shapes
        if other.label is not shape.label and other.geometry.area < shape.geometry.area
    ]
