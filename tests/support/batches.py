"""Small cohorts on disk, and jobs that misbehave on purpose."""

import csv
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

from glandmap.errors import FileError
from glandmap.models import load_model
from tests.support.slides import section, write_tiff

# Of a slide of the default width: a quarter of 0.64 × 0.48 mm.
TISSUE_MM2 = 0.0768


def write_slide(path, *, columns=320, seed=0, mpp=2):
    """Write a slide whose area of tissue grows with `columns`. Slides of one width have one file size."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_tiff(path, section(240, columns, seed=seed), mpp, factors=(1,))


def summary_rows(folder):
    with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def another_model():
    model = load_model("default")
    return replace(model, manifest=model.manifest.model_copy(update={"name": "another"}))


@dataclass(frozen=True)
class Job:
    path: Path


def obey(job, threads):
    """Do what the file's name says."""
    match job.path.stem:
        case "bad":
            raise FileError(job.path, "is bad")
        case "bug":
            raise ZeroDivisionError("first line\nsecond line")
        case "killer":
            os._exit(1)
        case "slow" if not job.path.exists():
            job.path.with_suffix(".new").write_text(str(os.getpid()))
            job.path.with_suffix(".new").rename(job.path)
            time.sleep(60)
    return os.getpid(), threads
