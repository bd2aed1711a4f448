from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glandmap import load_model, load_result, map_slide
from glandmap.demo import textures
from glandmap.models import trunk
from glandmap.models.fields import FIELD_CELLS, FieldMeans, consequence, covering, sample
from glandmap.models.head import Head
from glandmap.models.refit import Refit
from glandmap.models.second_look import SecondLook
from glandmap.models.settings import SECOND_LOOK
from tests.support.slides import write_tiff

SIDES = st.integers(1, 40)


def random_share(rows, columns, seed):
    random = np.random.default_rng(seed)
    return np.float32(random.random((rows, columns)) * (random.random((rows, columns)) < 0.3))


def with_settings(model, **changes):
    settings = model.manifest.settings
    stated = settings | {SECOND_LOOK: settings[SECOND_LOOK] | changes}
    return replace(model, manifest=model.manifest.model_copy(update={"settings": stated}))


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Synthetic tumour above benign glands: 109 fields hold tissue."""
    tissue = np.vstack([textures.pattern_3()[:400, :730], textures.benign_glands()[:410, :730]])
    return write_tiff(tmp_path_factory.mktemp("look") / "slide.tif", tissue, 2)


@given(SIDES, SIDES, st.integers(0, 99), st.booleans())
def test_fields_cover_all_the_tissue_and_stay_on_the_slide(rows, columns, seed, turned):
    share, covered = random_share(rows, columns, seed), np.zeros((rows, columns), bool)
    for field in covering(share, turned=turned):
        assert covered[field.block].shape == (min(rows, FIELD_CELLS), min(columns, FIELD_CELLS))
        covered[field.block] = True
    assert covered[share > 0].all()


@given(SIDES, SIDES, st.integers(0, 99), st.integers(1, 12))
def test_field_means_do_not_depend_on_the_blocks(rows, columns, seed, block_cells):
    share = random_share(rows, columns, seed)
    features = np.random.default_rng(seed).random((rows, columns, 2), np.float32)
    means = FieldMeans(share, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trunk, "BLOCK_CELLS", block_cells)
        for block in trunk.blocks_covering(share > 0):
            means.add(*means.part(features[block], block))
    for row, column in np.argwhere(means.tissue_cells > 0):
        cells = np.s_[5 * row : 5 * row + 5, 5 * column : 5 * column + 5]
        plain = np.average(features[cells], (0, 1), share[cells])
        assert means.features[row, column] == pytest.approx(plain, abs=1e-4)


def test_a_sample_follows_the_priorities():
    priority = np.repeat(np.float32([0, 1, 3]), 1000).reshape(3, -1)
    assert np.bincount(sample(priority, 200)[:, 0]) == pytest.approx([0, 50, 150], abs=3)


def test_a_small_focus_and_a_small_patch_of_a_pattern_come_before_the_depth_of_a_tumour():
    patterns = np.full((3, 60, 60), 0.003, np.float32)
    patterns[0, :40, :40] = patterns[0, 50:52, 50:52] = 0.98
    patterns[:, 20:22, 20:22] = patterns[::-1, 20:22, 20:22].copy()
    chosen = sample(consequence(np.concatenate([patterns.sum(0, keepdims=True), patterns])), 100).tolist()
    assert all(
        [row, column] in chosen
        for first in (20, 50)
        for row in (first, first + 1)
        for column in (first, first + 1)
    )


def test_a_verdict_is_carried_to_tissue_that_looks_alike_and_to_no_other():
    random = np.random.default_rng(0)
    is_mimic = random.random((60, 60)) < 0.3
    features = np.float32(
        random.normal(0, 0.3, (60, 60, 4)) + 3 * np.dstack([is_mimic, *np.zeros((3, 60, 60))])
    )
    # The screen takes the mimic, and nothing else, for cancer.
    weight = np.zeros((4, 4), np.float32)
    weight[0, 0] = 2
    head = Head(weight, np.float32([-3, 0, 0, 0]), np.zeros((4, 4)), np.tile(np.eye(4), (4, 1, 1)))
    refit = Refit(head, features, np.full((60, 60), 25, np.float32))
    assert refit.probabilities()[0][is_mimic].mean() > 0.9
    for row, column in np.ndindex(10, 20):
        refit.note(row, column, np.float32([-6 * is_mimic[row, column], 0, 0, 0]))
    far = refit.probabilities()[0][30:]
    assert far[is_mimic[30:]].max() < 0.2
    assert far[~is_mimic[30:]].mean() == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(("budget", "looks"), [(40, 40), (110, 109), (900, 218)])
def test_the_budget_holds_and_threads_change_nothing(slide, monkeypatch, budget, looks):
    model, fields, features = (
        with_settings(load_model("default"), budget_fields=budget),
        [],
        SecondLook.features,
    )
    monkeypatch.setattr(SecondLook, "features", lambda *given: fields.append(given[-1]) or features(*given))
    one = map_slide(slide, model=model, workers=1).probabilities.patterns
    assert len(fields) == looks
    np.testing.assert_array_equal(one, map_slide(slide, model=model, workers=3).probabilities.patterns)


def test_a_sample_gives_nearly_the_map_of_a_look_at_everything(slide):
    everything, sampled, fast = (
        map_slide(
            slide, model=with_settings(load_model("default"), budget_fields=budget), fast=budget == 1
        ).probabilities.cancer
        for budget in (900, 40, 1)
    )
    assert np.nanmean(abs(sampled - everything)) < 0.7 * np.nanmean(abs(fast - everything))


def test_fast_skips_the_second_look_and_is_not_taken_for_the_full_result(slide, cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(SecondLook, "features")
        assert cli("map", slide, "-o", tmp_path, "--fast").status == 0
    fast = load_result(tmp_path / "slide").model
    assert "up to date" not in cli("map", slide, "-o", tmp_path).out
    full = load_result(tmp_path / "slide").model
    assert (fast.name, full.name) == ("default (fast)", "default")
    assert full.accuracy
    assert not set(fast.accuracy) & set(full.accuracy)


@pytest.mark.parametrize("budget", [60, 900])
@pytest.mark.parametrize("name", ["default", "open"])
def test_a_wide_empty_lumen_is_no_focus(tmp_path, name, budget):
    rgb = cv2.circle(textures.stroma()[:700, :700].copy(), (350, 350), 220, textures.GLASS, cv2.FILLED)
    model = with_settings(load_model(name), budget_fields=budget)
    result = map_slide(write_tiff(tmp_path / "cyst.tif", rgb, 2), model=model)
    assert result.probabilities.tissue[22, 22] == 1
    assert np.nanmax(result.probabilities.cancer) < 0.5
