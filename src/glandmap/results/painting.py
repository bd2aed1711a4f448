"""Painting edits over outlines. What a pathologist decided stays apart from what nobody has judged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Self

import numpy as np
import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in, union
from glandmap.annotations.shapes import unions
from glandmap.geometry import UM2_PER_MM2, PixelFrame
from glandmap.labels import Label
from glandmap.pathology import Rules
from glandmap.pathology.calling import LEAST_SUSPICIOUS_MM2
from glandmap.pathology.lesions import Outlines, Piece
from glandmap.results.corrections import Edit

# Another model draws the same lesion a little wider. Without this rim, a rejected one would return as a ring.
RIM_UM = 250.0
# Cutting along an outline that was rounded to 0.01 px leaves shreds no thicker than this.
_SHRED_UM = 0.05


@dataclass(frozen=True)
class Painting:
    """Pieces in µm that do not overlap. Those `decided` to be no cancer have the label `BENIGN`."""

    frame: PixelFrame
    rules: Rules
    unjudged: Sequence[Piece]
    decided: Sequence[Piece] = ()
    doubtful: Sequence[Piece] = ()

    @classmethod
    def of(
        cls, outlines: Outlines, frame: PixelFrame, rules: Rules, doubtful: Outlines | None = None
    ) -> Self:
        return cls(frame, rules, _pieces(outlines), doubtful=_pieces(doubtful or {}))

    def after(self, edits: Iterable[Edit]) -> "Painting":
        return reduce(Painting._painted, edits, self)

    @property
    def outlines(self) -> dict[Label, MultiPolygon]:
        """All the cancer."""
        return unions(piece for piece in (*self.unjudged, *self.decided) if piece[0].is_cancer)

    @property
    def decided_outlines(self) -> dict[Label, MultiPolygon]:
        return unions(self.decided)

    @property
    def doubtful_outlines(self) -> dict[Label, MultiPolygon]:
        return unions(self.doubtful)

    @property
    def confirmed(self) -> MultiPolygon:
        """The cancer that was decided."""
        return MultiPolygon([polygon for label, polygon in self.decided if label.is_cancer])

    @property
    def confirmed_percent(self) -> float | None:
        """The share of the cancer that was decided, or None if there is no cancer."""
        confirmed = self.confirmed.area
        whole = confirmed + sum(polygon.area for _, polygon in self.unjudged)
        return 100 * (confirmed / whole) if whole else None

    def _painted(self, edit: Edit) -> "Painting":
        areas = edit.areas_um(self.frame)
        covered = union(areas.values())
        rim_um = RIM_UM if edit.action.judges_a_lesion else 0
        # What a rim leaves over is no focus if it is this small, nor is the corner of a doubtful one.
        crumb_um2 = self.rules.patch_mm2 * UM2_PER_MM2 if rim_um else 0
        doubtful_crumb_um2 = max(crumb_um2, LEAST_SUSPICIOUS_MM2 * UM2_PER_MM2)
        return replace(
            self,
            unjudged=_erased(self.unjudged, covered, rim_um=rim_um, smallest_um2=crumb_um2),
            doubtful=_erased(self.doubtful, covered, rim_um=rim_um, smallest_um2=doubtful_crumb_um2),
            decided=_erased(self.decided, covered) + _pieces(areas),
        )


def _erased(
    pieces: Sequence[Piece], area: BaseGeometry, *, rim_um: float = 0, smallest_um2: float = 0
) -> list[Piece]:
    """Take an area, and a rim around it, from the pieces that meet it. The others are left as they are."""
    shapely.prepare(area)
    meets = shapely.intersects(area, np.array([polygon for _, polygon in pieces], dtype=object))
    eraser = area.simplify(rim_um / 8).buffer(rim_um, quad_segs=4) if rim_um and meets.any() else area
    kept = list(compress(pieces, ~meets))
    for label, polygon in compress(pieces, meets):
        kept += [
            (label, rest)
            for rest in polygons_in(polygon - eraser)
            if rest.area >= max(smallest_um2, _SHRED_UM * rest.length / 2)
        ]
    return kept


def _pieces(outlines: Outlines) -> list[Piece]:
    return [(label, polygon) for label, outline in outlines.items() for polygon in polygons_in(outline)]
