"""The whole workflow on simulated cores: train, reconstruct, segment and grade."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from glandmap.annotations import Outline, write_qupath
from glandmap.files import atomic_file
from glandmap.geometry import UM_PER_CM, PixelFrame
from glandmap.glands import WORKING_MPP
from glandmap.models import MODEL_SUFFIX
from glandmap.phase.frames import reconstruct_files
from glandmap.phase.graded import MIN_CORES_A_PATTERN
from glandmap.phase.grading import grade
from glandmap.phase.segmenter import load_segmenter
from glandmap.phase.segmenting import segment
from glandmap.phase.simulation import SimulatedCore, simulate_core, simulate_frames
from glandmap.phase.training import train
from glandmap.progress import track
from glandmap.results.file_names import REPORT
from glandmap.slides import write_ome_pyramid
from glandmap.tables import write_csv

NOTICE = (
    "Everything here is simulated: this core, its frames, and the cores that trained the segmenter and the "
    "grader. It shows the workflow, and says nothing about accuracy on real tissue."
)
ANNOTATED_CORES = 2


def run_demo(folder: Path) -> Path:
    """Run the workflow on simulated cores, keeping its inputs as examples, and return the report."""
    count = MIN_CORES_A_PATTERN + 1
    rows = [
        _training_row(folder / "training", seed) for seed in track(range(count), "Simulating cores", count)
    ]
    cohort = folder / "training" / "simulated-cohort.csv"
    write_csv(cohort, rows)
    model = train(cohort, folder / f"simulated{MODEL_SUFFIX}")

    core = simulate_core((3, 4), seed=count)
    frames, phase, regions = (
        folder / f"simulated-{name}" for name in ("frames.tif", "core.ome.tif", "regions.geojson")
    )
    _write_frames(frames, core)
    _write_regions(regions, core, ["cancer", "cancer"])
    reconstruct_files([frames], phase)
    segment(phase, folder, segmenter=load_segmenter(model), overwrite=True)
    grade(phase, folder, regions=regions, gland_labels=folder / "labels.ome.tif", grader=model, notice=NOTICE)
    return folder / REPORT


def _training_row(folder: Path, seed: int) -> dict[str, str]:
    core = simulate_core((3, 4), seed=seed)
    row = {
        "path": f"simulated-{seed}.ome.tif",
        "annotations": "",
        "regions": f"simulated-{seed}-regions.geojson",
    }
    write_ome_pyramid(folder / row["path"], core.phase, WORKING_MPP)
    _write_regions(folder / row["regions"], core, ["G3", "G4"])
    if seed < ANNOTATED_CORES:
        row["annotations"] = f"simulated-{seed}-labels.ome.tif"
        write_ome_pyramid(folder / row["annotations"], core.parts, WORKING_MPP)
    return row


def _write_frames(path: Path, core: SimulatedCore) -> None:
    frames, px_per_cm = simulate_frames(core.phase, noise_seed=0).astype(np.uint16), UM_PER_CM / WORKING_MPP
    with atomic_file(path) as scratch:
        tifffile.imwrite(
            scratch,
            frames,
            photometric="minisblack",
            resolution=(px_per_cm, px_per_cm),
            resolutionunit="CENTIMETER",
        )


def _write_regions(path: Path, core: SimulatedCore, names: Sequence[str]) -> None:
    frame = PixelFrame(core.phase.shape[1], core.phase.shape[0], WORKING_MPP, WORKING_MPP)
    write_qupath(path, map(Outline, names, core.regions), frame)
