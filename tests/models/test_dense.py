from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from scipy import special

from glandmap import load_model, map_slide, open_slide
from glandmap.demo import textures
from glandmap.errors import GlandmapError
from glandmap.models import make_scorer, trunk, without_second_look
from glandmap.models.head import probabilities_of
from glandmap.slides import find_tissue
from tests.support.slides import write_tiff


@pytest.fixture(scope="module")
def tissue():
    """Synthetic tumour above benign glands, with sides that are no multiple of a cell."""
    return np.vstack([textures.pattern_3()[:400, :730], textures.benign_glands()[:410, :730]])


@pytest.fixture(scope="module")
def slide(tissue, tmp_path_factory):
    path = tmp_path_factory.mktemp("dense") / "slide.tif"
    write_tiff(path, tissue, 2)
    return path


def test_blocks_and_threads_give_the_map_of_one_plain_pass(tissue, slide, monkeypatch):
    model = without_second_look(load_model("default"))
    halo = model.manifest.settings["halo_px"]
    padded = np.pad(tissue, [(halo, halo + -side % 16) for side in tissue.shape[:2]] + [(0, 0)], "symmetric")
    (features,) = onnxruntime.InferenceSession(model.networks["trunk_int8"]).run(None, {"rgb": padded[None]})
    plain = special.expit(features[0] @ model.arrays["head.weight"][:, 0] + model.arrays["head.bias"][0])

    monkeypatch.setattr(trunk, "BLOCK_CELLS", 7)
    with open_slide(slide) as opened:
        one, four = (make_scorer(model).score(opened, find_tissue(opened), workers=n).cancer for n in (1, 4))
    np.testing.assert_array_equal(one, four)
    scored = np.isfinite(one)
    assert scored.mean() > 0.9
    np.testing.assert_allclose(one[scored], plain[scored], atol=1e-5)


@pytest.mark.parametrize("name", ["default", "open"])
def test_int8_follows_the_float_network(slide, name):
    model = without_second_look(load_model(name))
    exact = replace(model, networks=dict.fromkeys(model.networks, model.networks["trunk_float"]))
    quick, slow = (map_slide(slide, model=each).probabilities.cancer for each in (model, exact))
    assert np.nanmean(np.abs(quick - slow)) < 0.02


@pytest.mark.parametrize("name", ["default", "open"])
@pytest.mark.parametrize("network", ["trunk_int8", "second_look"])
def test_int8_weights_cannot_saturate_without_vnni(name, network):
    onnx = pytest.importorskip("onnx")
    graph = onnx.load_from_string(load_model(name).networks[network]).graph
    arrays = map(onnx.numpy_helper.to_array, graph.initializer)
    weights = [array for array in arrays if array.dtype == np.int8 and array.ndim > 1]
    # Two products of a byte and a weight are added in 16 signed bits.
    assert 0 < 2 * 255 * max(np.abs(each.astype(int)).max() for each in weights) < 2**15


def test_patterns_add_up_to_cancer_even_for_extreme_logits():
    logits = np.random.default_rng(0).normal(0, 200, (50, 4)).astype(np.float32)
    probabilities = probabilities_of(logits)
    np.testing.assert_allclose(probabilities[0], special.expit(logits[:, 0]), atol=1e-6)
    np.testing.assert_allclose(probabilities[1:].sum(0), probabilities[0], atol=1e-6)


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="has a GPU build"
)
def test_cuda_without_the_gpu_build_names_the_install_step(slide):
    with pytest.raises(GlandmapError, match="onnxruntime-gpu"):
        map_slide(slide, device="cuda")


@pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="no GPU build"
)
def test_cuda_gives_the_map_of_the_processor(slide):
    cpu, cuda = (map_slide(slide, device=device).probabilities.cancer for device in ("cpu", "cuda"))
    assert np.nanmean(np.abs(cpu - cuda)) < 0.02


def test_a_dim_scan_maps_like_a_bright_one(tissue, slide, tmp_path):
    write_tiff(tmp_path / "dim.tif", np.uint8(tissue * 0.75), 2)
    bright, dim = (map_slide(path).probabilities.cancer for path in (slide, tmp_path / "dim.tif"))
    assert np.nanmean(np.abs(bright - dim)) < 0.03
