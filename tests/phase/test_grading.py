import json

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from glandmap import phase
from glandmap.errors import FileError, UnusableError
from glandmap.geometry import PixelFrame
from glandmap.glands import FEATURE_NAMES, Part, morphology
from glandmap.phase.bundled.__main__ import refit
from glandmap.phase.graded import read_graded_regions
from glandmap.phase.logistic import NO_PENALTY, fit_logistic
from glandmap.phase.outlines import Drawing
from glandmap.tables import read_table, write_csv
from tests.support.phase import in_pixels, write_feature_table, write_outlines, write_tiff

TYPICAL_3 = dict(zip(FEATURE_NAMES, [1.38, 2.0, 0.55, 3, 0.2, 1.33, 1.0, 0.99, 0.99, 1.73, 0.1], strict=True))


@pytest.fixture
def image(tmp_path, core):
    return write_tiff(tmp_path / "core.tif", core.phase)


def test_the_demo_tells_the_patterns_apart_and_calls_itself_simulated(demo):
    three, four = (row.number("pattern_4_probability") for row in read_table(demo / "features.csv"))
    assert three < 0.25 < 0.75 < four
    assert "Everything here is simulated" in (demo / "report.html").read_text()
    assert 0.9 < np.nanmedian(tifffile.imread(demo / "anisotropy.ome.tif")) < 1


def test_only_cancer_with_enough_glands_is_graded(cli, tmp_path, image, model, core):
    whole, corner = in_pixels(core.regions[0]), shapely.box(100, 100, 200, 200)
    regions = write_outlines(
        tmp_path / "r.geojson", ("Tumor", whole), ("benign", corner), ("G4", corner), ("G5", whole)
    )
    run = cli("phase", "grade", image, "--regions", regions, "--model", model, "-o", tmp_path)
    graded, small, five = json.loads((tmp_path / "grades.json").read_text())["regions"]
    assert run.status == 1
    assert graded["area_mm2"] == pytest.approx(core.regions[0].area / 1e6, rel=0.02)
    assert graded["glands"] == morphology.pieces(core.parts >= Part.GLAND).max()
    assert (small["pattern_4_probability"], five["pattern_4_probability"]) == (None, None)
    assert "too little tissue" in small["message"]
    assert "pattern 5" in five["message"]


def test_an_exclusion_is_a_hole_in_a_region_but_a_lumen_is_not(tmp_path):
    drawn = (
        ("G4", shapely.box(0, 0, 100, 100)),
        ("Exclusion", shapely.box(0, 0, 50, 50)),
        ("lumen", shapely.box(60, 60, 70, 70)),
    )
    regions = Drawing(write_outlines(tmp_path / "r.geojson", *drawn), labels={"Exclusion": "ignore"})
    assert [region.geometry.area for region in regions.cancer_regions(PixelFrame(200, 200, 1, 1))] == [7500]


def test_grading_needs_to_be_told_where_the_cancer_is(cli, tmp_path, image, model):
    command = "phase", "grade", image, "--model", model, "-o", tmp_path
    assert cli(*command).status == 2
    benign = write_outlines(tmp_path / "r.geojson", ("benign", shapely.box(0, 0, 900, 900)))
    assert "outlines no cancer" in cli(*command, "--regions", benign).err


def grade_labels(image, labels):
    cv2.imwrite(image.with_name("labels.png"), labels)
    return phase.grade(image, image.parent, all_cancer=True, gland_labels=image.with_name("labels.png"))[0]


@pytest.mark.parametrize(
    "encode",
    [
        lambda parts: np.uint8(255) * (parts == Part.GLAND),
        lambda parts: (300 * morphology.pieces(parts == Part.GLAND)).astype(np.uint16),
        lambda parts: parts.repeat(2, 0).repeat(2, 1),
        lambda parts: np.minimum(parts, 2),
        lambda parts: parts % 3,
    ],
    ids=["mask", "numbered", "larger", "lumina painted over", "lumina left as holes"],
)
def test_label_images_of_any_kind_give_the_same_features(image, core, encode):
    expected = grade_labels(image, core.parts).features
    assert grade_labels(image, encode(core.parts)).features == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("meanings", [(0, 3, 2, 1), (0, 0, 1, 2), (0, 80, 160, 240)])
def test_label_images_with_other_meanings_are_refused(image, core, meanings):
    with pytest.raises(FileError, match="1 stroma, 2 gland and 3 lumen"):
        grade_labels(image, np.array(meanings, np.uint8)[core.parts])


def test_grading_again_keeps_grades_that_were_typed_into_the_table(image, core):
    grade_labels(image, core.parts)
    table = image.with_name("features.csv")
    table.write_text(edited := table.read_text().replace("cancer", "G3"))
    grade_labels(image, core.parts)
    assert image.with_name("features.kept-1.csv").read_text() == edited


def test_a_patients_cores_stay_together_in_a_table_of_features(tmp_path):
    table = write_feature_table(tmp_path / "t.csv")
    write_csv(table, [{**row.cells, "Patient ID": f"p{row.line // 4}"} for row in read_table(table)])
    assert len(set(read_graded_regions(table).cores)) == 11


def test_outlines_are_not_a_label_image(image):
    outlines = write_outlines(image.with_name("glands.geojson"), ("gland", shapely.box(0, 0, 99, 99)))
    with pytest.raises(FileError, match="not a PNG or TIFF"):
        phase.grade(image, image.parent, all_cancer=True, gland_labels=outlines)


def test_two_glands_are_too_few(image, core):
    numbered = morphology.pieces(core.parts >= Part.GLAND)
    region = grade_labels(image, np.isin(numbered, [1, 2]).astype(np.uint8))
    assert (region.pattern_4_probability, region.message) == (None, "too few glands: 2, where 3 are needed")


def test_the_bundled_grader_refuses_drawn_glands_and_names_its_source(image, core):
    region = grade_labels(image, core.parts)
    assert region.pattern_4_probability is None
    assert "outside the range" in region.message
    report = image.with_name("report.html").read_text()
    assert "T. H. Nguyen" in report
    assert "never been tested" in report


def test_the_bundled_grader_ignores_g_and_reads_fusion_as_pattern_4():
    probability = phase.load_grader().pattern_4_probability
    assert probability(TYPICAL_3) == probability(TYPICAL_3 | {"g_mean": -5, "g_median": 5}) < 0.3
    assert probability(TYPICAL_3 | {"fusing_ratio": 0.8, "lumens_max": 12, "area_cv": 1.9}) > 0.7
    with pytest.raises(UnusableError, match="lumens_max is 37, not 0 to 36"):
        probability(TYPICAL_3 | {"lumens_max": 37})


def test_the_bundled_grader_is_what_its_recipe_gives(real_data, tmp_path):
    refit(real_data / "phase" / "g3-g4-features.csv", tmp_path / "again")
    again, bundled = phase.load_grader(tmp_path / "again"), phase.load_grader()
    np.testing.assert_allclose(again.logistic.weight, bundled.logistic.weight, rtol=1e-4)
    np.testing.assert_array_equal(again.ranges, bundled.ranges)


def test_the_papers_auc_is_reproduced(cli, real_data, tmp_path):
    assert cli("phase", "evaluate", real_data / "phase" / "g3-g4-features.csv", "-o", tmp_path).status == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["auc"] == pytest.approx(0.82, abs=0.015)
    assert metrics["auc_nested"] > metrics["auc"]
    # The paper names the same two as its best single features.
    assert sorted(FEATURE_NAMES, key=metrics["auc_by_feature"].get)[-2:] == ["fusing_ratio", "area_cv"]


def test_leave_one_out_matches_scikit_learn(tmp_path):
    table = write_feature_table(tmp_path / "t.csv", count=60, signal=1)
    regions = read_graded_regions(table)
    recipe = make_pipeline(StandardScaler(), LogisticRegression(C=1e8, tol=1e-8))
    scores = cross_val_predict(
        recipe, regions.features, regions.is_pattern_4, cv=LeaveOneOut(), method="predict_proba"
    )
    assert phase.evaluate(table, tmp_path)["auc"] == pytest.approx(
        roc_auc_score(regions.is_pattern_4, scores[:, 1])
    )


def test_a_grader_trained_on_a_table_matches_scikit_learn(cli, tmp_path):
    table = write_feature_table(tmp_path / "t.csv")
    assert cli("phase", "train", table, "-o", tmp_path / "own.glandmap").status == 0
    regions = read_graded_regions(table)
    recipe = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(
        regions.features, regions.is_pattern_4
    )
    found = phase.load_grader(tmp_path / "own.glandmap").logistic.probabilities(regions.features)
    np.testing.assert_allclose(found, recipe.predict_proba(regions.features)[:, 1], atol=1e-4)


def test_nested_selection_never_sees_the_rows_left_out(tmp_path):
    regions = read_graded_regions(write_feature_table(tmp_path / "t.csv"))
    rows = np.arange(40) < 30
    before = regions.fit_selected(rows)
    regions.features[~rows] *= 100
    regions.is_pattern_4[~rows] ^= True
    np.testing.assert_array_equal(regions.fit_selected(rows).weight, before.weight)


def test_separable_constant_and_repeated_features_still_fit():
    values = np.linspace(-1, 1, 20)
    features = np.column_stack([values, values, np.full(20, 0.1)])
    assert (
        fit_logistic(features, values > 0, NO_PENALTY).probabilities(features).round() == (values > 0)
    ).all()


def test_tables_leave_out_other_grades_and_refuse_nonsense(tmp_path):
    table = write_feature_table(tmp_path / "t.csv", count=12)
    text = table.read_text()
    table.write_text(
        text.replace("c0,1,3", "c0,1,3+4").replace("c1,1,4", "c1,1,4.0").replace("c2,1,3", "c2,1,G3")
    )
    regions = read_graded_regions(table)
    assert (regions.left_out, regions.is_pattern_4.sum()) == (1, 6)
    table.write_text(text.replace("c0,1,3", "c0,1,7"))
    with pytest.raises(FileError, match="line 2, column 'grade'"):
        read_graded_regions(table)
    with pytest.raises(FileError, match="each pattern in 5 cores"):
        read_graded_regions(write_feature_table(table, count=8))
