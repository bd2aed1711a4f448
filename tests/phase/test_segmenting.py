from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from glandmap import glands, phase
from glandmap.annotations import read_annotations
from glandmap.errors import FileError
from glandmap.glands import WORKING_MPP, Part
from glandmap.models import load_model
from glandmap.phase import fitting
from glandmap.phase.grader import BUNDLED_GRADER
from glandmap.phase.segmenter import describe
from tests.support import plain_phase
from tests.support.phase import write_tiff


def test_an_unseen_core_is_segmented_on_its_own_pixels(cli, tmp_path, model, core):
    # Finer pixels, and the authors' 16-bit storage.
    stored = (cv2.resize(core.phase, (1500, 1500)) + 0.5) * 65536 / 4
    image = write_tiff(tmp_path / "core.1.tif", stored.astype(np.uint16), WORKING_MPP / 1.5)
    assert cli("phase", "segment", image, "--model", model, "--scale", 4 / 65536, "-o", tmp_path).status == 0
    labels = tifffile.imread(tmp_path / "core.1" / "labels.ome.tif")
    assert (labels == cv2.resize(core.parts, (1500, 1500), interpolation=cv2.INTER_NEAREST)).mean() > 0.94
    outlined = read_annotations(tmp_path / "core.1" / "glands.geojson").area_px2()
    assert outlined == {"gland": pytest.approx((labels >= Part.GLAND).sum(), rel=0.01)}
    assert cv2.imread(tmp_path / "core.1" / "glands.png").shape == (1000, 1000, 3)


def test_the_fast_path_matches_the_plain_one_with_any_workers(tmp_path, core):
    image = phase.read_phase(write_tiff(tmp_path / "core.tif", core.phase[:500, :520]))
    textons = fitting.fit_textons(
        glands.responses_at(image.phase, tuple(np.mgrid[:500:12, :500:12].reshape(2, -1)))
    )
    is_stroma = glands.pixels_to_cells(core.parts[:500, :520] == Part.STROMA)
    trees = fitting.fit_trees(np.concatenate(describe(image, textons)), is_stroma.ravel())
    segmenter = phase.Segmenter(textons, glands.Forest.from_sklearn(trees))
    fast = segmenter.segment(image, workers=1).parts
    tissue = plain_phase.tissue_mask(image.phase)
    plain = plain_phase.parts(plain_phase.stroma_probability(image.phase, tissue, textons, trees), tissue)
    assert set(np.unique(fast)) == set(Part)
    assert (fast == plain).mean() > 0.99
    assert (fast == segmenter.segment(image, workers=3).parts).all()


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda image: np.where(image > 0.7, np.nan, image), {}, "NaN"),
        (lambda image: (image * 1000).astype(np.int16), {}, "--scale"),
        (lambda image: image * 552 / (2 * np.pi), {}, "too much for radians"),
        (lambda image: image, {"mpp": None}, "--mpp"),
        (lambda image: image, {"mpp": 2}, "too coarse"),
        (lambda image: image[:99], {}, "at least 30 µm"),
        (lambda image: np.dstack([image] * 3), {"photometric": "rgb"}, "colour"),
        (lambda image: np.stack([image] * 4), {}, "holds 4 images"),
        (lambda image: np.tile(image[90:130, 400:440], (9, 9)), {}, "no background"),
        (lambda image: image * 0, {}, "no tissue"),
    ],
)
def test_bad_images_are_refused(tmp_path, core, spoil, options, cause):
    with pytest.raises(FileError, match=f"bad.tif: .*{cause}"):
        phase.read_phase(write_tiff(tmp_path / "bad.tif", spoil(core.phase), **options))


def test_a_stated_background_stands_in_for_glass(tmp_path, core):
    image = write_tiff(tmp_path / "tissue.tif", np.tile(core.phase[90:130, 400:440], (9, 9)) + 1)
    assert phase.read_phase(image, phase.Calibration(background=1)).tissue.all()


def test_real_phase_has_its_background_found(real_data):
    image = phase.read_phase(real_data / "phase" / "lung.tif")
    assert image.frame.mpp == pytest.approx(0.3733)
    assert abs(image.background_rad) < 0.1


def test_a_batch_goes_on_past_a_bad_image_and_keeps_corrections(cli, tmp_path, model, core):
    images = tmp_path / "absent.tif", write_tiff(tmp_path / "good.tif", core.phase[:400, :400])
    command = "phase", "segment", *images, "--model", model, "-o", tmp_path
    assert cli(*command).status == 1
    labels = tmp_path / "good" / "labels.ome.tif"
    assert tifffile.imread(labels).shape == (400, 400)
    labels.write_bytes(b"corrected")
    assert "--overwrite" in cli(*command).err
    assert labels.read_bytes() == b"corrected"


@pytest.mark.parametrize(
    "name", ["textons", "forest_right", "forest_feature", "grader_weights", "grader_ranges"]
)
def test_a_damaged_model_is_refused_on_loading(model, name):
    sound = load_model(model)
    damaged = replace(sound, arrays={**sound.arrays, name: sound.arrays[name][1:]})
    with pytest.raises(FileError, match="damaged"):
        (phase.load_grader if "grader" in name else phase.load_segmenter)(damaged)


def test_no_segmenter_is_bundled():
    with pytest.raises(FileError, match="holds no segmenter"):
        phase.load_segmenter(BUNDLED_GRADER)
