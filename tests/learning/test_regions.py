import os
import shutil

import numpy as np
import pytest

from glandmap.components import component_regions
from glandmap.errors import FileError
from glandmap.learning import train
from glandmap.learning.regions import LABELS, Measure, measures, table, unpack_map
from glandmap.models.regions import RegionGrid
from glandmap.slides import find_tissue, open_slide
from glandmap.texture import FEATURE_NAMES
from tests.support.annotations import feature, qupath
from tests.support.components import write_slide
from tests.support.learning import benign_tissue, marked_slide, prepared, write_cohort
from tests.support.slides import GLASS, damage_tile, stained, write_svs

REGION_PX = 256


def box(left, right):
    """Return a rectangle between two places along the one row of regions."""
    return [(REGION_PX * x, REGION_PX * y) for x, y in ((left, 0), (right, 0), (right, 1), (left, 1))]


def labels_of(folder, outlines, unmarked="benign", rgb=None):
    write_slide(folder / "a.tif", stained(REGION_PX, 4 * REGION_PX) if rgb is None else rgb)
    (folder / "a.geojson").write_text(qupath(*(feature(name, ring) for name, ring in outlines)))
    cohort = write_cohort(folder, [{"path": "a.tif", "annotations": "a.geojson", "unmarked": unmarked}])
    found = prepared(cohort, region_um=REGION_PX / 2).table
    return {column: LABELS[label] for column, label in found[["column", "label"]].tolist()}


def test_a_region_is_cancer_from_exactly_half(tmp_path):
    outlines = [("G3", box(0, 0.5)), ("G4", box(1, 1.45)), ("G3", box(2, 2.2)), ("G5", box(2.2, 2.6))]
    assert labels_of(tmp_path, [*outlines, ("PIN", box(3, 3.7))]) == {0: "G3", 1: "benign", 2: "G5", 3: "PIN"}


def test_unmarked_tissue_of_a_partly_marked_slide_teaches_nothing(tmp_path):
    outlines = [("G3", box(0, 1.4)), ("benign", box(2.7, 4))]
    assert labels_of(tmp_path, outlines, "unknown") == {0: "G3", 3: "benign"}


def test_extension_is_the_type_where_it_lies_over_a_grade(tmp_path):
    found = labels_of(tmp_path, [("G4", box(0, 2)), ("EPE", box(1, 2))])
    assert (found[0], found[1]) == ("G4", "EPE")


def test_a_thin_core_of_cancer_is_not_benign_for_being_mostly_glass(tmp_path):
    rgb = np.full((REGION_PX, 4 * REGION_PX, 3), GLASS, np.uint8)
    rgb[:96] = stained(96, 4 * REGION_PX)
    core = [(0, 0), (512, 0), (512, 96), (0, 96)]
    assert list(labels_of(tmp_path, [("G3", core)], rgb=rgb).values()) == ["G3", "G3", "benign", "benign"]


@pytest.mark.parametrize(("region_um", "expected_um"), [(None, 100), (480, 480)])
def test_a_small_labelled_image_is_one_region(tmp_path, region_um, expected_um):
    write_slide(tmp_path / "a.tif", stained(150, 200))
    regions = prepared(write_cohort(tmp_path, [{"path": "a.tif", "label": "G4"}]), region_um=region_um)
    assert regions.settings.region_um == expected_um
    assert regions.is_cancer.tolist() == [True]
    assert regions.table["cancer_mm2"] == pytest.approx([0.075 * 0.1], rel=0.01)


def test_features_do_not_give_away_the_size_of_a_patch(tmp_path):
    rgb = benign_tissue(0, 256)
    write_slide(tmp_path / "small.tif", rgb)
    write_slide(tmp_path / "large.tif", np.tile(rgb, (3, 3, 1)))
    rows = [
        {"path": name, "label": label, "patient": "P"}
        for name, label in (("small.tif", "G3"), ("large.tif", "benign"))
    ]
    small, large = prepared(write_cohort(tmp_path, rows), Measure.TEXTURE).read(Measure.TEXTURE, np.arange(2))
    energy = FEATURE_NAMES.index("energy")
    assert small[energy] == pytest.approx(large[energy], rel=0.01)
    used = train(tmp_path / "cohort.csv", "boosting", cache=tmp_path).manifest.settings["features"]
    assert len(used) == 136
    assert "glrlm_long_run_emphasis_d1" not in used


def test_cached_maps_are_those_of_the_slide_from_disk_or_memory(tmp_path, monkeypatch):
    cohort = write_cohort(tmp_path, [marked_slide(tmp_path, seed) for seed in (0, 1)])
    wanted = np.array([2, 7, 8, 13])
    resident = prepared(cohort, Measure.MAPS, region_um=120)
    monkeypatch.setattr(table, "_RESIDENT_BYTES", 0)
    packed = prepared(cohort, Measure.MAPS, region_um=120).read(Measure.MAPS, wanted)
    assert np.array_equal(packed, resident.read(Measure.MAPS, wanted))
    with open_slide(tmp_path / "1.tif") as slide:
        direct = list(component_regions(slide, find_tissue(slide), resident.settings))
    assert np.array_equal(unpack_map(packed[-1], 60), direct[5].levels)


def test_only_what_changed_is_measured_again(tmp_path, monkeypatch):
    cohort = write_cohort(tmp_path, [marked_slide(tmp_path, 0)])
    done = []
    monkeypatch.setattr(
        table, "measure", lambda job, n: done.extend(job.measures) or measures.measure(job, n)
    )

    def measured(**options):
        done.clear()
        prepared(cohort, Measure.TEXTURE, region_um=120, **options)
        return done

    assert measured() == ["truth", "texture"]
    assert measured() == []
    assert measured(reduction=0.5) == ["texture"]
    outlines = tmp_path / "0.geojson"
    outlines.write_text(outlines.read_text().replace("G4", "G3"))
    assert measured() == ["truth"]
    for entry in tmp_path.glob("regions/*-texture.npy"):
        os.truncate(entry, 200)
    assert measured() == ["texture"]
    write_slide(tmp_path / "0.tif", stained(480, 960))
    assert measured() == ["truth", "texture"]


def test_every_image_that_cannot_be_measured_is_listed_at_once(tmp_path):
    write_slide(tmp_path / "grey.tif", stained(300, 300)[..., [1, 1, 1]])
    damage_tile(write_svs(tmp_path / "torn.svs", stained(1024, 1024)), 5)
    rows = [{"path": name, "label": "G3"} for name in ("grey.tif", "torn.svs")]
    with pytest.raises(FileError, match=r"(?s)2 problems.*line 2.*not H&E.*line 3.*damaged"):
        prepared(write_cohort(tmp_path, rows), Measure.TEXTURE)


def test_a_cluster_measures_what_this_machine_does(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    cohort = write_cohort(tmp_path, [marked_slide(tmp_path, 0)]).relative_to(tmp_path)
    here = prepared(cohort, Measure.TEXTURE, region_um=120).read(Measure.TEXTURE, np.arange(8))
    shutil.rmtree("regions")
    private = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **private) as cluster:
        there = prepared(cohort, Measure.TEXTURE, region_um=120, scheduler=cluster.scheduler_address)
    assert np.array_equal(there.read(Measure.TEXTURE, np.arange(8)), here)


def test_a_sliver_at_the_edge_takes_its_neighbours_score(tmp_path):
    with open_slide(write_slide(tmp_path / "a.tif", stained(240, 490))) as slide:
        grid = RegionGrid(find_tissue(slide), 120)
    assert grid.wanted.tolist() == [[True, True, False]]
    grid.cancer[0, :2] = 0.1, 0.8
    assert grid.scores().cancer[0] == pytest.approx([0.1, 0.8, 0.8])
