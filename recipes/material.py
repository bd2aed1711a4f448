"""The public images that the bundled models learn from, and how much say each source has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from glandmap.labels import Label
from glandmap.learning.cohort import CohortRow, read_cohort
from glandmap.learning.dense.balance import Lessons, patient_votes, site_logits, site_numbers
from glandmap.learning.dense.tiles import Tiles, read_tiles
from glandmap.learning.folds import assign_folds
from glandmap.learning.targets import BENIGN
from glandmap.results.fingerprints import fingerprint
from glandmap.slides import describe_slide
from glandmap.tables import read_table

Rows = NDArray[np.bool_]

# Each laboratory's share of the benign crops, of the cancer, and of the crops that teach only the organ.
# Karolinska's cancer has the noisiest labels, and TCGA's labels are a model's.
SHARES = {
    "zurich": (7, 10, 0),
    "tolkach": (6, 10, 0),
    "rings": (8, 6, 0),
    "karolinska": (14, 3, 0),
    "radboud": (0, 11, 0),
    "tcga": (8, 3, 5),
    "other": (18, 0, 1),
}
KIND_SHARES = (0.53, 0.41, 0.06)
# Each half is left out once: a whole laboratory, with half the patients of PANDA, RINGS and the other organs.
HALVES = ("zurich", "tolkach")


@dataclass(frozen=True)
class Material:
    """Rows that are not `labelled` stand in `rows` as benign, and teach only which organ they are."""

    rows: Sequence[CohortRow]
    labelled: Rows
    tiles: Tiles

    @classmethod
    def read(cls, folder: Path) -> Self:
        rows = list(read_cohort(folder / "all.csv"))
        labelled = [True] * len(rows)
        for source in ("tcga", "other"):
            for cells in read_table(folder / f"{source}.csv", required=["path"]):
                path, label = cells.path("path"), cells.text("label")
                facts = {
                    "patient": cells.text("patient"),
                    "mpp": cells.number("mpp"),
                    "groups": {"source": source},
                }
                if describe_slide(path, facts["mpp"])["tissue_mm2"]:
                    rows.append(CohortRow(path, fingerprint(path), label=Label(label or "benign"), **facts))
                    labelled.append(bool(label))
        return cls(rows, np.array(labelled), read_tiles(rows))

    @property
    def sources(self) -> NDArray[np.str_]:
        return np.array([row.groups["source"] for row in self.rows])

    def half(self, name: str) -> Rows:
        """Return the rows that are left out together with this laboratory."""
        members = self.sources == name
        for source in ("panda", "rings", "other"):
            rows = [row for row in self.rows if row.groups["source"] == source]
            strata = [(row.label is not Label.BENIGN) * (1 + (laboratory(row) == "radboud")) for row in rows]
            folds = assign_folds([row.patient for row in rows], len(HALVES), strata=strata)
            members[self.sources == source] = folds == HALVES.index(name)
        return members

    def lessons(self, usable: Rows) -> Lessons:
        tiles = self.tiles
        labelled, other_organ = self.labelled[tiles.row], (self.sources == "other")[tiles.row]
        kinds = np.where(labelled, tiles.targets.sum((2, 3)).argmax(1) != BENIGN, 2)
        laboratories = np.array([laboratory(self.rows[row]) for row in tiles.row])
        weights = np.zeros(len(kinds))
        for kind, kind_share in enumerate(KIND_SHARES):
            for name, shares in SHARES.items():
                members = usable[tiles.row] & (kinds == kind) & (laboratories == name)
                votes = patient_votes([self.rows[row] for row in tiles.row[members]])
                weights[members] = shares[kind] * votes / (votes.sum() or 1)
            weights[kinds == kind] *= kind_share / weights[kinds == kind].sum()
        # Another organ is never prostate cancer, so its look may say so.
        offsets = site_logits(tiles, self.rows, weights * labelled * ~other_organ) * ~other_organ[:, None]
        return Lessons(weights, site_numbers(tiles, self.rows), offsets, other_organ, labelled)


def laboratory(row: CohortRow) -> str:
    return row.groups.get("site") or row.groups["source"]
