import numpy as np
import pytest
from PIL import Image
from scipy import optimize, stats

from glandmap.components import Basis, Component, MapSettings, Rule, Survey, choose_thresholds, component_map
from glandmap.components.inflection import fit_curve
from glandmap.components.survey import survey_sample
from glandmap.components.sweep import SWEEP
from tests.support.components import STAIN_CHANGES, restain, synthetic_tissue, thresholds_of

UNREDUCED = MapSettings(reduction=1)


def share(levels, component):
    return (levels == component).mean()


@pytest.fixture
def own_map(tmp_path):
    return lambda rgb, rule=Rule.ADAPTIVE: component_map(rgb, thresholds_of(rgb, tmp_path, rule), UNREDUCED)


@pytest.fixture(scope="module")
def stains(real_data):
    return {path.stem: np.asarray(Image.open(path)) for path in sorted((real_data / "stains").glob("*.jpg"))}


def two_humps(x):
    return 1e5 * (stats.norm.pdf(x, 0.5, 0.2) + stats.norm.pdf(x, 1.5, 0.35))


def test_the_papers_points_are_those_of_the_true_curve():
    def maximum(order, bounds):
        def derivative(x):
            return np.diff(two_humps(x + 1e-3 * (np.arange(order + 1) - order / 2)), order)[0]

        return optimize.minimize_scalar(lambda x: -derivative(x), bounds=bounds).x

    fit = fit_curve(two_humps(SWEEP).astype(int))
    expected = maximum(0, (0.3, 0.7)), maximum(2, (0.6, 1.1)), maximum(1, (0.9, 1.5))
    assert (fit.peak, fit.knee, fit.inflection) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    "shape", [stats.norm(1, 0.3), stats.lognorm(0.6, scale=0.5), stats.gamma(2, scale=0.3)]
)
def test_a_curve_with_one_hump_has_no_inflection_point_despite_the_fits_ripples(shape):
    counts = (1e5 * shape.pdf(SWEEP)).astype(int)
    survey = Survey(components=counts, nucleus_sized=counts)
    assert fit_curve(counts).inflection is None
    thresholds = choose_thresholds(survey, Rule.PAPER)
    assert thresholds.basis == Basis.NO_INFLECTION
    assert thresholds.nucleus == pytest.approx(shape.mean(), abs=0.01)


@pytest.mark.parametrize("rule", Rule)
@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 0, 0), (230, 160, 200)])
def test_a_flat_picture_has_no_nuclei_to_set_a_threshold_by(colour, rule):
    rgb = np.full((240, 240, 3), colour, np.uint8)
    thresholds = choose_thresholds(survey_sample(rgb, MapSettings(rule=rule), glass_green=245), rule)
    assert thresholds.basis == Basis.NO_NUCLEI
    assert len(np.unique(component_map(rgb, thresholds))) == 1


def test_noise_is_not_taken_for_nuclei():
    rgb = np.uint8(np.random.default_rng(0).integers(-2, 3, (240, 240, 3)) + np.array([230, 160, 200]))
    thresholds = choose_thresholds(survey_sample(rgb, UNREDUCED, glass_green=245))
    assert (component_map(rgb, thresholds) == Component.STROMA).all()


def test_pooling_pieces_equals_surveying_them_as_one_slide(tmp_path):
    rgb, _ = synthetic_tissue(240, 720)
    pieces = [survey_sample(piece, UNREDUCED, glass_green=242) for piece in np.hsplit(rgb, 3)]
    pooled = Survey.pooled(pieces)
    assert pooled.sample_count == 3
    assert choose_thresholds(pooled).nucleus == thresholds_of(rgb, tmp_path).nucleus


@pytest.mark.parametrize("change", [(1, 1, 1), *STAIN_CHANGES.values()])
def test_synthetic_tissue_is_mapped_truly_in_any_stain(own_map, change):
    rgb, truth = synthetic_tissue()
    assert (own_map(restain(rgb, *change)) == truth).mean() > 0.98


@pytest.mark.parametrize("nuclei_per_mm2", [500, 10_000])
def test_the_share_of_nuclei_follows_the_tissue(own_map, nuclei_per_mm2):
    rgb, truth = synthetic_tissue(nuclei_per_mm2=nuclei_per_mm2)
    assert share(own_map(rgb), Component.NUCLEUS) == pytest.approx(share(truth, Component.NUCLEUS), rel=0.15)


def test_a_dim_lamp_is_noticed_when_the_glass_is_only_a_guess():
    rgb, truth = synthetic_tissue()
    rgb = restain(rgb, 1, 1, 0.75)
    thresholds = choose_thresholds(survey_sample(rgb, UNREDUCED, glass_green=245))
    assert (component_map(rgb, thresholds, UNREDUCED) == truth).mean() > 0.98


def test_blood_red_eosin_does_not_erase_the_nuclei_in_it():
    rgb, truth = synthetic_tissue(240, 240)
    rgb[truth == Component.STROMA] = (200, 50, 70)
    thresholds = choose_thresholds(survey_sample(rgb, UNREDUCED, glass_green=242))
    assert (component_map(rgb, thresholds, UNREDUCED) == truth).mean() > 0.98


@pytest.mark.parametrize("change", STAIN_CHANGES)
def test_real_maps_change_at_most_half_as_much_as_with_fixed_thresholds(stains, tmp_path, own_map, change):
    adapted = fixed = 0
    for rgb in stains.values():
        thresholds, altered = thresholds_of(rgb, tmp_path), restain(rgb, *STAIN_CHANGES[change])
        unaltered = component_map(rgb, thresholds, UNREDUCED)
        adapted += (own_map(altered) != unaltered).mean()
        fixed += (component_map(altered, thresholds, UNREDUCED) != unaltered).mean()
    assert adapted <= fixed / 2


@pytest.mark.parametrize("change", [(1, 1, 1), *STAIN_CHANGES.values()])
def test_real_crowded_tissue_has_more_nuclei_than_stroma_has(stains, own_map, change):
    crowded, stroma = (
        restain(crop, *change) for crop in (stains["S02"][:220, :150], stains["S02"][:110, 330:])
    )
    assert share(own_map(crowded), Component.NUCLEUS) > 1.5 * share(own_map(stroma), Component.NUCLEUS)


def test_every_real_stain_has_nuclei_and_lumina_in_plausible_shares(stains, own_map):
    assert len(stains) == 9
    for rgb in stains.values():
        levels = own_map(rgb)
        assert 0.07 < share(levels, Component.NUCLEUS) < 0.22
        assert 0.04 < share(levels, Component.LUMEN) < 0.5
