"""The cohort table: which images there are, whose they are, and what is marked on them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

import shapely
from shapely import MultiPolygon

from glandmap.annotations import (
    KNOWN_LABELS,
    Annotations,
    LabelMap,
    LabelSource,
    read_annotations,
    read_label_map,
)
from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath
from glandmap.geometry import PixelFrame
from glandmap.labels import Label
from glandmap.progress import track
from glandmap.results.fingerprints import fingerprint
from glandmap.slides import open_slide
from glandmap.tables import (
    TABLE_SUFFIXES,
    Problems,
    Row,
    column_key,
    name_key,
    read_table,
    refuse_unread_patients,
)

_MARKINGS = ("label", "annotations", "labels")
_OPTIONAL = ("patient", "labels", "mpp", "unmarked")


class Unmarked(StrEnum):
    """What the tissue outside a slide's outlines is."""

    BENIGN = "benign"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class CohortRow:
    """One image, with either one `label` for all of it or a file of `annotations`.

    `mpp` is the table's, to pass to `open_slide`. `groups` holds the filled cells of the other columns.
    `fingerprint` identifies the image's content, whatever its name. `frame` is its size, if known.
    """

    path: Path
    fingerprint: str
    patient: str | None = None
    label: Label | None = None
    annotations: Path | None = None
    mpp: float | None = None
    unmarked: Unmarked = Unmarked.BENIGN
    groups: Mapping[str, str] = field(default_factory=dict, hash=False)
    line: int = 0
    label_map: LabelMap = field(default_factory=LabelMap, repr=False, hash=False)
    frame: PixelFrame | None = field(default=None, repr=False)

    @property
    def side_um(self) -> float:
        """The image's longer side. One of unknown size is taken for a whole slide."""
        return max(self.frame.bounds.width, self.frame.bounds.height) if self.frame else math.inf

    def read_annotations(self) -> Annotations | None:
        if self.annotations is None:
            return None
        return read_annotations(self.annotations, labels=self.label_map, slide=self.path)

    def outlines_um(self, frame: PixelFrame) -> dict[Label, MultiPolygon]:
        """Return the area of each label: for a row with a `label`, the whole image."""
        if self.label:
            return {self.label: MultiPolygon([shapely.box(0, 0, frame.bounds.width, frame.bounds.height)])}
        annotations = self.read_annotations()
        return {} if annotations is None else annotations.outlines_um(frame)


@dataclass(frozen=True)
class Cohort(Sequence[CohortRow]):
    path: Path
    rows: tuple[CohortRow, ...] = field(repr=False)
    group_columns: tuple[str, ...] = ()
    patient_column: str = "patient"

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def __iter__(self) -> Iterator[CohortRow]:
        return iter(self.rows)


def read_cohort(path: StrPath, *, labels: LabelSource = None) -> Cohort:
    """Read a cohort table and check it, with every file that it names. One error lists all the problems."""
    table = read_table(path, required=["path"], one_of=_MARKINGS, optional=_OPTIONAL)
    refuse_unread_patients(table, others_are_groups=True)
    group_columns = tuple(
        column for column in table.columns if column not in ("path", *_MARKINGS, *_OPTIONAL)
    )
    reader = _RowReader(read_label_map(labels), group_columns, Problems(path))
    rows = [row for cells in track(table, "Checking the cohort", len(table)) if (row := reader.read(cells))]
    reader.problems.raise_any()
    return Cohort(table.path, tuple(rows), group_columns, column_key(table.heading("patient")))


def _label_column(cells: Row) -> str:
    """Without a column `label`, a cell of `labels` that names no label file is the image's own label."""
    text = cells.text("labels")
    own = text and "label" not in cells.table.columns and Path(text).suffix.lower() not in TABLE_SUFFIXES
    return "labels" if own else "label"


@dataclass
class _RowReader:
    label_map: LabelMap
    group_columns: tuple[str, ...]
    problems: Problems
    _spellings: dict[tuple[str, str], str] = field(default_factory=dict)
    _first_use: dict[str, CohortRow] = field(default_factory=dict)
    _label_maps: dict[Path, LabelMap] = field(default_factory=dict)

    def read(self, cells: Row) -> CohortRow | None:
        """Note each of a row's problems. What is returned is sound only if no row had any."""
        attempt = self.problems.attempt
        attempt(cells.require, "path")
        path, annotations = attempt(cells.path, "path"), attempt(cells.path, "annotations")
        label_map = None
        with self.problems.gathering(cells):
            label_map = self._label_map(cells)
        if label_map is None:
            return None
        label, mpp = attempt(_label, cells, label_map), attempt(cells.number, "mpp")
        unmarked = attempt(_unmarked, cells) or Unmarked.BENIGN
        frame, content = None, ""
        with self.problems.gathering(cells):
            if path and (mpp is not None or cells.text("mpp") is None):
                content = fingerprint(path)
                frame = _frame(cells, path, mpp)
        with self.problems.gathering(cells):
            if annotations:
                _check(read_annotations(annotations, labels=label_map, slide=path), frame, unmarked)
        if path is None:
            return None
        groups = {column: text for column in self.group_columns if (text := self._name(cells, column))}
        row = CohortRow(
            path=path,
            fingerprint=content,
            patient=self._name(cells, "patient"),
            label=label,
            annotations=annotations,
            mpp=mpp,
            unmarked=unmarked,
            groups=groups,
            line=cells.line,
            label_map=label_map,
            frame=frame,
        )
        if content:
            attempt(_check_repeat, cells, row, self._first_use.setdefault(row.fingerprint, row))
        return row

    def _label_map(self, cells: Row) -> LabelMap:
        """A row's own label file comes before the cohort's."""
        if _label_column(cells) == "labels" or (path := cells.path("labels")) is None:
            return self.label_map
        if path not in self._label_maps:
            self._label_maps[path] = LabelMap({**self.label_map.entries, **read_label_map(path).entries})
        return self._label_maps[path]

    def _name(self, cells: Row, column: str) -> str | None:
        """Return a cell as it was first spelt: "p1" and "P1" in different folds would leak a patient."""
        text = cells.text(column)
        return text and self._spellings.setdefault((column, name_key(text)), text)


def _label(cells: Row, label_map: LabelMap) -> Label | None:
    column = _label_column(cells)
    text = cells.text(column)
    if text and cells.text("annotations"):
        raise cells.fault(column, "is given beside annotations; keep one of the two")
    if text is None:
        if not cells.text("annotations"):
            column = next(name for name in _MARKINGS if name in cells.table.columns)
            raise cells.fault(column, "is empty; each row needs a label or annotations")
        return None
    # Of a whole image, "negative" says that it is benign. Of an outline, it may name a stain's result.
    label = label_map.meaning(text) or (Label.BENIGN if text.lower() == "negative" else None)
    if not isinstance(label, Label):
        raise cells.fault(column, f"is none of {KNOWN_LABELS}; a label file (--labels) can map it")
    return label


def _unmarked(cells: Row) -> Unmarked:
    try:
        return Unmarked((cells.text("unmarked") or Unmarked.BENIGN).lower())
    except ValueError:
        raise cells.fault("unmarked", "is neither 'benign' nor 'unknown'") from None


def _frame(cells: Row, path: Path, mpp: float | None) -> PixelFrame:
    try:
        with open_slide(path, mpp=mpp) as slide:
            return slide.frame
    except UsageError as error:
        raise cells.fault("mpp", f"cannot be right ({error})") from error
    except FileError as error:
        if "--mpp" not in error.cause:
            raise
        raise cells.fault("mpp", f"is empty, and {path.name} does not state its pixel size") from error


def _check(annotations: Annotations, frame: PixelFrame | None, unmarked: Unmarked) -> None:
    annotations.require_labels()
    if annotations.left_out and not annotations.meanings() and unmarked is Unmarked.BENIGN:
        cause = "holds only points or lines, so all the slide would count as benign; if so, label it that"
        raise FileError(annotations.path, cause)
    if frame:
        annotations.shapes_um(frame)
    annotations.warn()


def _check_repeat(cells: Row, row: CohortRow, first: CohortRow) -> None:
    """Stop a repeated image that could fall on both sides of a validation split, or teach two things."""
    if row.patient != first.patient:
        difference = "another patient"
    elif row.patient is None and row.groups != first.groups:
        difference = "no patient and another group"
    elif row.label != first.label:
        difference = "another label"
    else:
        return
    raise cells.fault("path", f"is the same image as on line {first.line}, which has {difference}")
