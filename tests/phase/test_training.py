import json

import cv2
import numpy as np
import pytest
import shapely
from shapely import affinity

from glandmap import phase
from glandmap.annotations import trace_mask
from glandmap.errors import FileError
from glandmap.geometry import PixelFrame
from glandmap.glands import Part, morphology
from glandmap.phase.cohort import read_cores
from glandmap.phase.outlines import Drawing
from glandmap.phase.simulation import simulate_core
from glandmap.tables import write_csv
from tests.support.phase import write_outlines, write_tiff

pytestmark = pytest.mark.usefixtures("few_samples")

FRAME = PixelFrame(1000, 1000, 0.5, 0.5)
CORNERS = [(100, 100), (900, 150), (400, 800)]


def scribbles(folder, parts):
    """Two strokes of 5 px across the core, named for what they cross."""
    strokes = np.isin(np.arange(len(parts)) // 5, [60, 110])[:, None]
    marks = [
        (part.name.title(), polygon)
        for part in (Part.GLAND, Part.STROMA)
        for polygon in trace_mask(strokes & morphology.eroded(parts == part, 4))
    ]
    return write_outlines(folder / "marks.geojson", *marks, ("G3", shapely.box(0, 0, 300, 300)))


def gland_outlines(folder, parts):
    return write_outlines(
        folder / "marks.geojson", *(("gland", each) for each in trace_mask(parts >= Part.GLAND))
    )


def half_size_mask(folder, parts):
    cv2.imwrite(folder / "marks.png", np.uint8(255) * (parts[::2, ::2] >= Part.GLAND))
    return folder / "marks.png"


@pytest.mark.parametrize("mark", [scribbles, gland_outlines, half_size_mask])
def test_any_kind_of_marks_trains_a_segmenter(cli, tmp_path, core, mark):
    lesson = simulate_core([3], side_px=900, seed=5)
    row = {"path": write_tiff(tmp_path / "a.tif", lesson.phase), "annotations": mark(tmp_path, lesson.parts)}
    write_csv(tmp_path / "cohort.csv", [row])
    assert cli("phase", "train", tmp_path / "cohort.csv", "-o", tmp_path / "m.glandmap").status == 0
    unseen = phase.read_phase(write_tiff(tmp_path / "unseen.tif", core.phase))
    assert (phase.load_segmenter(tmp_path / "m.glandmap").segment(unseen).parts == core.parts).mean() > 0.9


def write_points(path, stained, on_phase=CORNERS):
    rows = [(*one, *other) for one, other in zip(stained, on_phase, strict=True)]
    write_csv(path, rows, columns=["Stained X", "Stained Y", "Phase X", "Phase Y"])
    return path


@pytest.mark.parametrize("mirror", [1, -1])
def test_point_pairs_carry_outlines_from_a_turned_scaled_or_mirrored_stain(tmp_path, mirror):
    def stained(geometry):
        turned = affinity.rotate(affinity.scale(geometry, 0.6 * mirror, 0.6, origin=(0, 0)), 33, (0, 0))
        return affinity.translate(turned, 40_000, 9000)

    gland, other_core = shapely.box(200, 300, 500, 400), shapely.box(3000, 0, 3200, 100)
    outlines = write_outlines(
        tmp_path / "he.geojson", ("gland", stained(gland)), ("gland", stained(other_core))
    )
    points = write_points(tmp_path / "p.csv", shapely.get_coordinates(stained(shapely.MultiPoint(CORNERS))))
    assert (Drawing(outlines, points).marks(FRAME)[Part.GLAND] ^ shapely.box(100, 150, 250, 200)).area < 10


def test_point_pairs_carry_a_mask(tmp_path):
    cv2.imwrite(tmp_path / "he.png", np.pad(np.full((50, 100), 255, np.uint8), [(100, 50), (200, 400)]))
    points = write_points(tmp_path / "p.csv", np.array(CORNERS) / 2)
    carried = Drawing(tmp_path / "he.png", points).marks(FRAME)[Part.GLAND]
    assert carried.bounds == pytest.approx((200, 100, 300, 150))


@pytest.mark.parametrize(
    ("stained", "cause"),
    [([(100, 100), (900, 150), (600, 800)], "disagree"), ([(0, 0), (100, 100), (200, 201)], "one line")],
)
def test_bad_point_pairs_are_refused(tmp_path, stained, cause):
    outlines = write_outlines(tmp_path / "he.geojson", ("gland", shapely.box(0, 0, 99, 99)))
    with pytest.raises(FileError, match=cause):
        Drawing(outlines, write_points(tmp_path / "p.csv", stained)).marks(FRAME)


@pytest.mark.parametrize(
    ("name", "box", "cause"),
    [
        ("glnd", (300, 300, 500, 500), "not understood: 'glnd'"),
        ("G3", (300, 300, 500, 500), "marks no area"),
        ("gland", (0, 0, 40, 40), "miss the tissue"),
        ("gland", (300, 300, 500, 350), "scribble on stroma too"),
        ("stroma", (300, 300, 500, 500), "too little tissue is marked as gland"),
    ],
)
def test_useless_marks_are_refused(tmp_path, core, name, box, cause):
    marks = write_outlines(tmp_path / "marks.geojson", (name, shapely.box(*box)))
    write_csv(
        tmp_path / "cohort.csv", [{"path": write_tiff(tmp_path / "a.tif", core.phase), "annotations": marks}]
    )
    with pytest.raises(FileError, match=cause):
        phase.train(tmp_path / "cohort.csv", tmp_path / "m.glandmap")


@pytest.mark.parametrize(
    ("name", "value", "part"),
    [
        ("a", 255, Part.GLAND),
        ("a", 1, Part.GLAND),
        ("a_stroma", 255, Part.STROMA),
        ("a_Stroma_mask", 1, Part.STROMA),
    ],
)
def test_a_mask_of_one_value_marks_glands_unless_its_name_says_stroma(tmp_path, name, value, part):
    cv2.imwrite(tmp_path / f"{name}.png", np.pad(np.full((20, 20), value, np.uint8), 40))
    marks = Drawing(tmp_path / f"{name}.png").marks(FRAME)
    assert {key: area.area for key, area in marks.items() if not area.is_empty} == {part: 100**2}


def test_a_mask_of_1_alone_is_not_taken_for_glands_where_1_is_stroma(tmp_path, core):
    masks = {"both": core.parts, "one": (core.parts == Part.STROMA).astype(np.uint8)}
    rows = [
        {
            "path": write_tiff(tmp_path / f"phase-{name}.tif", core.phase + len(name)),
            "annotations": write_tiff(tmp_path / f"{name}.tif", mask),
        }
        for name, mask in masks.items()
    ]
    write_csv(tmp_path / "cohort.csv", rows)
    with pytest.raises(FileError, match=r"one\.tif: holds only 1"):
        read_cores(tmp_path / "cohort.csv")


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("patinet", "p1", "none named 'patient'"),
        ("annotation point", "p.csv", "none named 'annotation_points'"),
        ("Scale (rad)", 2, "none named 'scale'"),
        ("mpp", -1, "line 2, column 'mpp'"),
    ],
)
def test_a_column_that_would_be_lost_or_wrong_is_refused(tmp_path, column, cell, cause):
    write_csv(tmp_path / "c.csv", [{"path": "c.csv", "annotations": "c.csv", column: cell}])
    with pytest.raises(FileError, match=cause):
        read_cores(tmp_path / "c.csv")


def small_cohort(folder, seeds):
    rows = []
    for index, seed in enumerate(seeds):
        core = simulate_core([3], side_px=600, seed=seed)
        rows.append(
            {
                "path": write_tiff(folder / f"{index}.tif", core.phase),
                "annotations": write_tiff(folder / f"{index}-parts.tif", core.parts),
                "core": "AaB"[index],
                "diagnosis": ["3+3", "3+3", "<i>$x^$"][index],
            }
        )
    write_csv(folder / "cohort.csv", rows)
    return folder / "cohort.csv"


def test_segmentation_is_validated_by_diagnosis_with_whole_cores_left_out(cli, tmp_path):
    assert cli("phase", "evaluate", small_cohort(tmp_path, [1, 2, 3]), "-o", tmp_path).status == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())["segmentation"]
    assert (metrics["folds"], list(metrics["auc_by_core"])) == (2, ["a", "b"])
    assert len(metrics["auc_by_diagnosis"]) == 2
    assert min(metrics["auc_by_diagnosis"].values()) > 0.95
    page = (tmp_path / "report.html").read_text()
    assert "<i>" not in page
    assert metrics["auc_interval_95"] is None
    assert "only 2 cores have marked glands, and 5 are needed" in page


def test_one_image_under_two_names_is_refused(cli, tmp_path):
    run = cli("phase", "evaluate", small_cohort(tmp_path, [1, 2, 1]), "-o", tmp_path)
    assert "same image as on line 2" in run.err
