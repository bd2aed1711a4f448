import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import glandmap
from glandmap.errors import UnusableError, UsageError
from glandmap.glands import reconstruct, stitch
from glandmap.phase.simulation import simulate_frames
from tests.support import plain_phase
from tests.support.phase import relative_to_mean_field, rms

PHASE = 4 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(240, 300)), 3)
FRAMES = simulate_frames(PHASE)


def test_frames_written_from_the_interference_law_give_their_phase():
    a, b, difference = 2.0, np.linspace(0, 1.5, 50)[:, None], np.linspace(-3, 3, 60)
    frames = [a**2 + b**2 + 2 * a * b * np.cos(difference + k * np.pi / 2) for k in (1, 2, 3, 0)]
    for attenuation in (1, 0.4):
        expected = np.angle(a + attenuation * b * np.exp(1j * difference))
        np.testing.assert_allclose(reconstruct(frames, attenuation=attenuation), expected, atol=1e-5)


@given(st.floats(1e-3, 1e6))
def test_the_lamp_does_not_matter(brightness):
    assert rms(reconstruct(FRAMES * brightness) - relative_to_mean_field(PHASE)) < 1e-5


@pytest.mark.parametrize(("noise_seed", "limit"), [(None, 1e-6), (0, 0.005)])
def test_real_phase_is_recovered(real_data, noise_seed, limit):
    lung = tifffile.imread(real_data / "phase" / "lung.tif")
    phase = glandmap.phase.reconstruct(simulate_frames(lung, noise_seed=noise_seed))
    assert phase.dtype == np.float32
    assert rms(phase - relative_to_mean_field(lung)) < limit


def test_camera_counts_match_the_plain_version():
    frames = simulate_frames(np.tile(PHASE, (4, 3)), noise_seed=1).astype(np.uint16)
    np.testing.assert_allclose(reconstruct(frames, workers=2), plain_phase.reconstruct(frames), atol=1e-3)


def test_absorption_does_not_change_the_phase():
    field = np.exp(1j * PHASE - np.abs(PHASE[::-1]))
    frames = [np.abs(field.mean() + (field - field.mean()) * 1j**k) ** 2 for k in (1, 2, 3, 0)]
    assert rms(reconstruct(frames) - np.angle(field / field.mean())) < 1e-5


def test_a_dark_frame_is_subtracted():
    dark = np.random.default_rng(0).uniform(500, 900, PHASE.shape)
    assert rms(reconstruct(FRAMES + dark, dark=dark) - reconstruct(FRAMES)) < 1e-5


def test_the_median_is_scipys():
    expected = ndimage.median_filter(reconstruct(FRAMES), 3, mode="nearest")
    np.testing.assert_array_equal(reconstruct(FRAMES, median=True), expected)


def test_unwrapping_restores_a_thick_object():
    bump = 5 * np.exp(-(np.hypot(*np.mgrid[-100:100, -100:100]) ** 2) / 400)
    assert rms(reconstruct(simulate_frames(bump), unwrap=True) - relative_to_mean_field(bump)) < 1e-4


def test_noiseless_glass_and_hot_pixels_are_not_saturation():
    block = np.pad(np.full((30, 30), 0.5), 40)
    assert rms(reconstruct(simulate_frames(block)) - relative_to_mean_field(block)) < 1e-5
    frames = FRAMES.round().astype(np.uint16)
    frames[:, 0, :5] = 65535
    assert rms((reconstruct(frames) - relative_to_mean_field(PHASE))[1:]) < 1e-3


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (FRAMES[:3], "exactly 4 frames, not 3"),
        ([*FRAMES[:3], FRAMES[3, 1:]], "differ in size"),
        (np.stack([FRAMES] * 3, axis=-1), "not a grey image"),
        (np.where(PHASE > 0.5, np.nan, FRAMES), "NaN"),
        (np.minimum(FRAMES / 5, 4095).astype(np.uint16), "saturated"),
        (np.minimum(FRAMES, 20_000), "saturated"),
        (np.full((4, 50, 50), 255, np.uint8), "saturated"),
        (FRAMES[[1, 0, 2, 3]], "out of order"),
        (FRAMES[[3, 0, 1, 2]], "out of order"),
        (np.zeros((4, 9, 9)), "no light"),
    ],
)
def test_bad_frames_are_refused(frames, cause):
    with pytest.raises(UnusableError, match=cause):
        reconstruct(frames)


def fields_of(phase):
    """Cut 2 × 3 fields of 100 px that overlap by 20, each with its own mean field."""
    return [
        [reconstruct(simulate_frames(phase[top : top + 100, left : left + 100])) for left in (0, 80, 160)]
        for top in (0, 80)
    ]


def test_stitching_levels_the_fields():
    sloping = (PHASE + np.linspace(0, 1, 300))[:180, :260]
    assert np.std(stitch(fields_of(sloping), 0.2) - sloping) < 1e-4


def test_a_wrong_order_or_overlap_is_refused():
    fields = fields_of(PHASE)
    for grid, overlap in ((fields, 0.4), ([fields[0], fields[1][::-1]], 0.2)):
        with pytest.raises(UnusableError, match="different things"):
            stitch(grid, overlap)
    with pytest.raises(UsageError, match="overlap"):
        stitch(fields, 0.001)
