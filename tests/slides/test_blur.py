import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glandmap.slides import find_blur, open_slide
from tests.support.slides import section, stained


@pytest.mark.parametrize("sigma_px", [2, 4])
def test_only_the_blurred_half_is_found(sigma_px):
    rgb = stained(256, 512)
    rgb[:, 256:] = cv2.GaussianBlur(rgb, (0, 0), sigma_px)[:, 256:]
    blurred = find_blur(rgb, 32)
    assert not blurred[:, :8].any()
    assert blurred[:, 9:].all()


def test_pale_sharp_tissue_and_glass_are_not_blur():
    assert not find_blur(section(stroma=(232, 212, 226), nuclei=(200, 180, 215)), 32).any()


@given(rows=st.integers(1, 90), columns=st.integers(1, 90), cell_px=st.integers(1, 70))
def test_cells_cover_any_picture(rows, columns, cell_px):
    shape = find_blur(stained(rows, columns), cell_px).shape
    assert shape == (np.ceil(rows / cell_px), np.ceil(columns / cell_px))


def test_real_tissue_is_flagged_only_once_it_is_blurred(real_data):
    for path in sorted((real_data / "stains").glob("*.jpg")):
        with open_slide(path, mpp=0.5) as slide:
            rgb = slide.read(slide.frame.bounds, 2).rgb
        assert not find_blur(rgb, 32).any()
        compressed = cv2.imdecode(
            cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], cv2.IMREAD_COLOR
        )
        assert not find_blur(compressed, 32).any()
        assert find_blur(cv2.GaussianBlur(rgb, (0, 0), 1.25), 32).mean() > 0.6
