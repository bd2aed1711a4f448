import json
import re

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from skimage.color import rgb2lab

from glandmap import load_result, read_annotations
from glandmap.errors import FileError
from glandmap.labels import Label
from glandmap.results.palette import label_colour
from glandmap.results.slide_report import render_report
from tests.support.results import disc, painted_result


@pytest.fixture(scope="module")
def result():
    ring = disc(3, 3, 2) - disc(3, 3, 1.2)
    return painted_result([(3, ring), (4, disc(3, 3, 0.8)), (5, disc(10, 7, 1))], tissue=disc(6, 4.5, 6.5))


@pytest.fixture
def folder(result, tmp_path):
    return result.save(tmp_path / "out").parent


def test_a_result_reads_back_whole(result, folder):
    loaded = load_result(folder)
    assert loaded.model_dump() == result.model_dump()
    for name in ("cancer", "patterns", "tissue", "cover"):
        np.testing.assert_array_equal(
            getattr(loaded.probabilities, name), getattr(result.probabilities, name)
        )


def test_the_json_has_the_names_of_the_object(result, folder):
    record = json.loads((folder / "result.json").read_text())
    for name in ("status", "mpp", "tissue_mm2", "cancer_mm2", "mean_pattern_probability", "grade_group"):
        assert record[name] == getattr(result, name)
    assert shapely.geometry.shape(record["lesions"][0]["outline"]).equals(result.lesions[0].outline)


@pytest.mark.parametrize("name", ["lesions.geojson", "lesions.xml"])
def test_a_ring_with_an_island_exports_with_its_area_and_score(result, folder, name):
    outlines = read_annotations(folder / name).outlines_um(result.frame)
    areas_mm2 = {label: outline.area / 1e6 for label, outline in outlines.items()}
    assert areas_mm2 == pytest.approx(
        {Label.G3_4: result.lesions[0].area_mm2, Label.G5: result.lesions[1].area_mm2}
    )


def test_map_overlay_and_outlines_agree_in_every_corner(tmp_path):
    width, height = 9.1234, 7.0987
    corners = [(x, y) for x in (0.6, width - 0.6) for y in (0.6, height - 0.6)]
    result = painted_result([(5, disc(x, y, 0.4)) for x, y in corners], size_mm=(width, height), mpp=0.2527)
    result.save(tmp_path)
    overlay = np.asarray(Image.open(tmp_path / "overlay.png"))[..., 1] < 100
    cancer = tifffile.imread(tmp_path / "probabilities.ome.tif")[0] > 0.5
    features = json.loads((tmp_path / "lesions.geojson").read_text())["features"]
    vertices = np.vstack([feature["geometry"]["coordinates"][0] for feature in features]) * 0.2527e-3
    pixels = (np.argwhere(overlay)[:, ::-1] + 0.5) * (width, height) / overlay.shape[::-1]
    cells = (np.argwhere(cancer)[:, ::-1] + 0.5) * 0.032
    for corner in corners:
        for points in (vertices, pixels, cells):
            near = points[np.hypot(*(points - corner).T) < 1]
            assert (near.min(0) + near.max(0)) / 2 == pytest.approx(corner, abs=0.016)


def test_the_report_is_self_contained_and_a_name_stays_text(result, tmp_path):
    page = result.model_copy(update={"name": "<script>alert(1)</script>"}).save(tmp_path).read_text()
    assert "<script" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.count("not a medical device") == 1
    assert page.count('id="lesion-') == len(result.lesions)


@pytest.mark.parametrize(
    ("width_mm", "specimen", "warned"),
    [(1, "prostatectomy", True), (1, "biopsy", False), (5, "prostatectomy", False)],
)
def test_the_report_warns_of_a_needle_core_under_prostatectomy_rules(width_mm, specimen, warned):
    tissue = shapely.box(1000, 1000, 11000, 1000 + 1000 * width_mm)
    page = render_report(painted_result([(4, disc(3, 1.5, 0.4))], tissue=tissue, specimen=specimen))
    assert f"by {specimen} rules" in page
    assert ("--specimen biopsy" in page) == warned


def test_patterns_differ_in_lightness_alone():
    lightness = [rgb2lab(np.uint8(label_colour(label)))[0] for label in (Label.G3, Label.G4, Label.G5)]
    assert (np.diff(lightness) < -20).all()


def test_a_file_that_the_user_edited_is_kept(result, folder):
    (folder / "lesions.geojson").write_text("my edits")
    result.save(folder)
    assert (folder / "lesions.kept-1.geojson").read_text() == "my edits"
    assert len(list(folder.glob("*kept*"))) == 1


@pytest.mark.parametrize("name", ["result.json", "probabilities.ome.tif"])
def test_a_cut_off_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:200])
    with pytest.raises(FileError, match=name):
        load_result(folder)


@pytest.mark.parametrize("field", ["overview_mpp", "width_px", "mpp_y"])
@pytest.mark.parametrize("value", [0, -1, 10**9])
def test_a_size_that_does_not_fit_the_stored_pictures_is_named(folder, field, value):
    record = json.loads((folder / "result.json").read_bytes())
    (record if field in record else record["frame"])[field] = value
    (folder / "result.json").write_text(json.dumps(record))
    with pytest.raises(FileError, match=r"result\.json: is damaged"):
        load_result(folder)
