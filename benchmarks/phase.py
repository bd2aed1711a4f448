"""Speed and memory of the phase workflow beside a plain version of the same steps.

    python -m benchmarks.phase reconstruct [--frames STACK.tif]
    python -m benchmarks.phase segment [--cohort COHORT.csv --image PHASE.tif]

Without files, the inputs are simulated: a 10,000 px core of frames, or a 3,072 px core of phase. Each version
runs in a process of its own. Seconds leave out start-up and reading; memory is the whole process's peak.
"""

import argparse
import pickle
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.harness import GLANDMAP, Cost, command_cost, report
from glandmap import glands, phase

THIS = [sys.executable, "-m", "benchmarks.phase"]


def prepare_reconstruct(folder, options):
    from glandmap.phase.simulation import simulate_core, simulate_frames

    if options.frames:
        frames = tifffile.imread(options.frames)
    else:
        field = simulate_frames(simulate_core((3,), side_px=1000).phase, noise_seed=0).astype(np.uint16)
        frames = np.tile(field, (1, *[(options.side or 10_000) // 1000] * 2))
    tifffile.imwrite(folder / "frames.tif", frames, photometric="minisblack")


def run_reconstruct(folder, is_plain):
    if is_plain:
        from tests.support.plain_phase import reconstruct
    else:
        reconstruct = phase.reconstruct
    frames = tifffile.imread(folder / "frames.tif")
    return lambda: reconstruct(frames)[::7, ::7]


def prepare_segment(folder, options):
    from glandmap.models import TrainingSource
    from glandmap.phase import fitting, segmenter, training
    from glandmap.phase.cohort import read_cores
    from glandmap.phase.simulation import simulate_core
    from glandmap.slides import write_ome_pyramid

    if not options.cohort:
        core = simulate_core((3, 4), seed=1)
        write_ome_pyramid(folder / "train.tif", core.phase, glands.WORKING_MPP)
        tifffile.imwrite(folder / "mask.tif", core.parts)
        (folder / "cohort.csv").write_text("path,annotations\ntrain.tif,mask.tif\n")
    if options.image:
        image = phase.read_phase(options.image).phase
    else:
        image = simulate_core((3, 4, 3, 4, 3), side_px=options.side or 3072).phase
    write_ome_pyramid(folder / "phase.tif", image, glands.WORKING_MPP)

    # Training is spelt out because the plain version needs the forest as scikit-learn holds it.
    samples = fitting.draw_samples(read_cores(options.cohort or folder / "cohort.csv"))
    textons = fitting.fit_textons(np.concatenate([sample.responses for sample in samples]))
    rows = [
        np.concatenate(segmenter.describe(sample.core.read(), textons))[sample.cells] for sample in samples
    ]
    trees = fitting.fit_trees(np.concatenate(rows), np.concatenate([sample.is_stroma for sample in samples]))
    (folder / "plain.pickle").write_bytes(pickle.dumps((textons, trees)))
    arrays = phase.Segmenter(textons, glands.Forest.from_sklearn(trees)).arrays()
    training.phase_model("", TrainingSource(name="", images=len(samples)), arrays).save(folder / "model")


def run_segment(folder, is_plain):
    image = phase.read_phase(folder / "phase.tif")
    if is_plain:
        from tests.support import plain_phase

        textons, trees = pickle.loads((folder / "plain.pickle").read_bytes())

        def plain():
            tissue = plain_phase.tissue_mask(image.phase)
            return plain_phase.parts(
                plain_phase.stroma_probability(image.phase, tissue, textons, trees), tissue
            )

        return plain
    segmenter = phase.load_segmenter(folder / "model")

    def fast():
        glands.background_phase(image.phase)
        glands.tissue_mask(image.phase)
        return segmenter.segment(image).parts

    return fast


def compare(job, folder):
    costs, answers = {}, {}
    for version in ("plain", "glandmap"):
        peak_mb = command_cost([*THIS, job, "--step", version, "--folder", folder]).peak_mb
        saved = np.load(folder / f"{version}.npz")
        costs[version], answers[version] = Cost(float(saved["seconds"]), peak_mb), saved["answer"]
        print(f"{version}: {costs[version]}", flush=True)
    plain, fast = costs.values()
    report("times faster", plain.seconds / fast.seconds, at_least=20 if job == "segment" else 4)
    if job == "segment":
        report("peak MB", fast.peak_mb, at_most=1500)
        report("share of pixels the same", np.equal(*answers.values()).mean(), at_least=0.99)
        arguments = [folder / "phase.tif", "--model", folder / "model", "--overwrite", "-o", folder]
    else:
        report("share of the memory", fast.peak_mb / plain.peak_mb, at_most=1 / 3)
        report("greatest difference, rad", np.abs(np.subtract(*answers.values())).max())
        arguments = [folder / "frames.tif", "--mpp", 1 / 14, "-o", folder / "phase.tif"]
    print(f"whole command, with its files: {command_cost([*GLANDMAP, 'phase', job, *arguments])}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["reconstruct", "segment"])
    for name in ("frames", "cohort", "image"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--side", type=int, help="side of the simulated core, px")
    parser.add_argument("--folder", type=Path, help="keep the inputs here, and use them again")
    parser.add_argument("--step", choices=["prepare", "plain", "glandmap"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    is_segment = options.job == "segment"
    if options.step == "prepare":
        options.folder.mkdir(parents=True)
        (prepare_segment if is_segment else prepare_reconstruct)(options.folder, options)
    elif options.step:
        work = (run_segment if is_segment else run_reconstruct)(options.folder, options.step == "plain")
        start = time.perf_counter()
        answer = work()
        np.savez(options.folder / options.step, seconds=time.perf_counter() - start, answer=answer)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = options.folder or Path(scratch, "inputs")
            if not folder.exists():  # In a child, because children inherit this process's peak of memory.
                command_cost([*THIS, *sys.argv[1:], "--step", "prepare", "--folder", folder])
            compare(options.job, folder)


if __name__ == "__main__":
    main()
