"""The results of an evaluation, and their files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from glandmap.files import StrPath, refuse_overwriting
from glandmap.learning.evaluation.comparisons import compare
from glandmap.learning.evaluation.scores import MEASURES, OUTCOMES, Json
from glandmap.learning.evaluation.summary import Summary
from glandmap.learning.folds import members_of
from glandmap.learning.regions import LABELS, Regions
from glandmap.results.file_names import REPORT
from glandmap.results.folder import Writer, write_folder
from glandmap.tables import csv_line, write_csv

FORMAT_VERSION = 1
_TABLES = (
    "methods",
    "patients",
    "slides",
    "tissue_types",
    "groups",
    "tests",
    "training_curve",
    "region_sweep",
)
FILE_NAMES = (REPORT, "evaluation.json", "metrics.json", "regions.csv", *(f"{name}.csv" for name in _TABLES))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` returns. `metrics[method]["auc"]` is the pooled AUC; `notes` say what was left out."""

    regions: Regions = field(repr=False)
    summaries: Mapping[str, Summary] = field(repr=False)
    extras: Mapping[str, Json] = field(repr=False)
    notes: Sequence[str]

    @cached_property
    def metrics(self) -> dict[str, Json]:
        """The content of metrics.json."""
        return {name: summary.metrics | self.extras[name] for name, summary in self.summaries.items()}

    @cached_property
    def tests(self) -> list[Json]:
        """The statistical tests between the methods."""
        return compare(self.summaries)

    @property
    def threshold(self) -> float:
        return next(iter(self.summaries.values())).predictions.threshold

    def save(self, folder: StrPath) -> Path:
        """Write the report, metrics.json and the tables, and return the report's path."""
        # Imported here because matplotlib is slow to load.
        from glandmap.learning.evaluation.report import render_report

        folder = Path(folder)
        check_folder(folder, self.regions.cohort.path)
        writers: dict[str, Writer] = {
            REPORT: partial(_write_text, render_report(self)),
            "metrics.json": partial(_write_text, json.dumps(self.metrics, indent=2, allow_nan=False)),
            "regions.csv": self._write_regions,
            **{f"{name}.csv": partial(write_csv, rows=rows) for name, rows in self._tables().items() if rows},
        }
        write_folder(folder / "evaluation.json", self._record(), writers, workers=1)
        return folder / REPORT

    def _record(self) -> Json:
        options = {
            name: str(value) if isinstance(value, Path) else value
            for name, value in vars(self.regions.options).items()
        }
        return {
            "format_version": FORMAT_VERSION,
            "cohort": str(self.regions.cohort.path),
            "threshold": self.threshold,
            "options": options | {"region_um": self.regions.settings.region_um},
            "notes": list(self.notes),
        }

    def _tables(self) -> dict[str, list[Json]]:
        tables: dict[str, list[Json]] = {"tests": self.tests}
        for method in self.metrics:
            for name, rows in self._rows(method).items():
                tables.setdefault(name, []).extend({"method": method, **row} for row in rows)
        return tables

    def _rows(self, method: str) -> dict[str, list[Json]]:
        metrics, summary, cohort = self.metrics[method], self.summaries[method], self.regions.cohort
        spreads = {
            f"patient_{measure}_{part}": metrics["per_patient"][measure][part]
            for measure in MEASURES
            for part in ("mean", "sd")
        }
        return {
            "methods": [_pooled_cells(metrics) | spreads],
            "patients": summary.patients,
            "slides": [
                {"path": cohort[image].path, "patient": cohort[image].patient, **areas}
                for image, areas in summary.slides.items()
            ],
            "tissue_types": [
                {"type": label, **values} for label, values in metrics["by_tissue_type"].items()
            ],
            "groups": [
                {"column": column, "group": group, **_pooled_cells(values)}
                for column, groups in metrics["by_group"].items()
                for group, values in groups.items()
            ],
            "training_curve": metrics.get("training_curve", []),
            "region_sweep": metrics.get("region_sweep", []),
        }

    def _write_regions(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\r\n") as file:
            file.write(
                csv_line(["path", "patient", "x_um", "y_um", "label", "cancer", *self.summaries]) + "\n"
            )
            file.writelines(self._region_lines())

    def _region_lines(self) -> Iterator[str]:
        found = [summary.predictions for summary in self.summaries.values()]
        table, side_um = found[0].table, self.regions.settings.region_um
        # One format for a whole row is several times faster than the csv module.
        numbers = ",%g,%g,%s,%d" + ",%.9g" * len(found) + "\n"
        for image, members in members_of(table["image"]).items():
            row, records = self.regions.cohort[image], table[members]
            start = csv_line([row.path, row.patient])
            cells = (
                (records["column"] * side_um).tolist(),
                (records["row"] * side_um).tolist(),
                [LABELS[number].value for number in records["label"].tolist()],
                found[0].is_cancer[members].tolist(),
                *(method.cancer[members].tolist() for method in found),
            )
            yield from (start + numbers % values for values in zip(*cells, strict=True))


def check_folder(folder: Path, cohort: Path) -> None:
    """Stop if saving into `folder` would displace the cohort's table."""
    for name in FILE_NAMES:
        refuse_overwriting(folder / name, [cohort])


def _pooled_cells(values: Json) -> Json:
    low, high = values["auc_interval_95"] or (None, None)
    cells = {name: values[name] for name in (*MEASURES, "regions", "cancer_regions", *OUTCOMES)}
    return (
        {"auc": values["auc"], "auc_low_95": low, "auc_high_95": high}
        | cells
        | {"why_no_interval": values["why_no_interval"].get("auc")}
    )


def _write_text(text: str, path: Path) -> None:
    path.write_text(text, "utf-8", "backslashreplace")
