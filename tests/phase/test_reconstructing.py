import numpy as np
import pytest
import tifffile
from scipy import ndimage

from glandmap.phase.simulation import simulate_frames
from glandmap.phase.tiff import read_plane
from tests.support.phase import relative_to_mean_field, rms, write_tiff

PHASE = 4 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(180, 260)), 3)
FRAMES = simulate_frames(PHASE).round().astype(np.uint16)


def four_files(folder, frames=FRAMES, mpp=0.07):
    return [write_tiff(folder / f"{index}.tif", frame, mpp) for index, frame in enumerate(frames)]


def appended(folder):
    return {write_tiff(folder / "s.tif", frame, 0.07, append=True) for frame in FRAMES}


@pytest.mark.parametrize(
    "write",
    [
        four_files,
        appended,
        lambda folder: [write_tiff(folder / "s.tif", FRAMES, 0.07, compression="lzw", rowsperstrip=64)],
        lambda folder: [write_tiff(folder / "s.tif", FRAMES, 0.07, compression="lzw", tile=(64, 64))],
        lambda folder: [
            write_tiff(folder / "s.tif", FRAMES, 0.07, photometric="rgb", planarconfig="separate")
        ],
        lambda folder: [write_tiff(folder / "s.tif", FRAMES, None, imagej=True), "--mpp", 0.07],
    ],
)
def test_frames_in_any_layout_give_phase_with_its_pixel_size(cli, tmp_path, write):
    assert cli("phase", "reconstruct", *write(tmp_path), "-o", tmp_path / "phase.tif").status == 0
    phase, size = read_plane(tmp_path / "phase.tif")
    assert (phase.dtype, size.x, size.y) == (np.float32, pytest.approx(0.07), pytest.approx(0.07))
    assert rms(phase - relative_to_mean_field(PHASE)) < 1e-4


def test_a_snaking_grid_is_stitched(cli, tmp_path):
    corners = [(0, 0), (0, 80), (0, 160), (80, 160), (80, 80), (80, 0)]
    stacks = [
        write_tiff(tmp_path / f"{top}-{left}.tif", simulate_frames(PHASE[top : top + 100, left : left + 100]))
        for top, left in corners
    ]
    command = "phase", "reconstruct", *stacks, "--grid", "2x3", "--overlap", 20, "-o", tmp_path / "core.tif"
    assert "check the grid" in cli(*command).err
    assert cli(*command, "--snake").status == 0
    assert np.std(tifffile.imread(tmp_path / "core.tif") - PHASE) < 1e-4


def cut_off(folder):
    path = write_tiff(folder / "s.tif", FRAMES)
    path.write_bytes(path.read_bytes()[:100_000])
    return [path]


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda folder: four_files(folder)[:3], "too few frames: 3"),
        (lambda folder: four_files(folder, [*FRAMES, FRAMES[0]]), "too many frames: 5"),
        (lambda folder: four_files(folder)[:2] * 2, "given twice"),
        (lambda folder: four_files(folder, [*FRAMES[:3], FRAMES[3, 1:]]), "differ in size"),
        (lambda folder: four_files(folder, np.minimum(FRAMES, 16383)), "saturated"),
        (lambda folder: four_files(folder, mpp=None), "--mpp"),
        (
            lambda folder: [*four_files(folder)[:3], write_tiff(folder / "x.tif", FRAMES[3])],
            "same square pixels",
        ),
        (lambda folder: [write_tiff(folder / "c.tif", np.dstack(FRAMES[:3]), photometric="rgb")], "colour"),
        (lambda folder: [folder / "absent.tif"], "cannot be read"),
        (cut_off, "cut off"),
    ],
)
def test_bad_frames_get_one_line_and_no_file(cli, tmp_path, write, cause):
    run = cli("phase", "reconstruct", *write(tmp_path), "-o", tmp_path / "phase.tif")
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert cause in run.err
    assert not (tmp_path / "phase.tif").exists()


def test_a_frame_is_never_overwritten(cli, tmp_path):
    files = four_files(tmp_path)
    assert "also an input" in cli("phase", "reconstruct", *files, "-o", files[0]).err


@pytest.mark.parametrize("options", [["--grid", "2x2"], ["--grid", "two"], ["--attenuation", 0]])
def test_wrong_options_are_usage_errors(cli, tmp_path, options):
    assert cli("phase", "reconstruct", *four_files(tmp_path), *options, "-o", tmp_path / "p.tif").status == 2
