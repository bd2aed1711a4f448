import shutil
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glandmap.errors import UsageError
from glandmap.pipeline import map_slides
from glandmap.pipeline.inputs import find_slides
from glandmap.pipeline.names import choose_names
from glandmap.results.folder import write_folder
from glandmap.slides.members import member_files
from tests.support.batches import TISSUE_MM2, summary_rows, write_slide


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def found(folder):
    return [slide.path.relative_to(folder).as_posix() for slide in find_slides([folder])]


def test_a_folder_is_searched_to_any_depth_for_slides_alone(tmp_path):
    touch(tmp_path, "b.SVS", "a.ndpi", "notes.txt", "a.xml", "._a.ndpi", ".cache/x.png", "p1/deep/c.tiff")
    (tmp_path / "p1/circle").symlink_to(tmp_path)
    assert found(tmp_path) == ["a.ndpi", "b.SVS", "p1/deep/c.tiff"]


def test_the_files_of_one_slide_count_once(tmp_path):
    touch(
        tmp_path, "m.mrxs", "m/Data0000.dat", "m/preview.jpg", "h(1,0).jpg", "h.jpg", "h_macro.jpg", "own.jpg"
    )
    (tmp_path / "h.vms").write_text(
        "[VMS]\nImageFile=h.jpg\nImageFile(1,0)=h(1,0).jpg\nMacroImage=h_macro.jpg\n"
    )
    assert found(tmp_path) == ["h.vms", "m.mrxs", "own.jpg"]
    assert [path.name for path in member_files(tmp_path / "m.mrxs")] == [
        "m.mrxs",
        "Data0000.dat",
        "preview.jpg",
    ]


def test_every_slide_in_a_folder_is_mapped_or_named_with_a_way_to_convert_it(tmp_path):
    slides = tmp_path / "slides"
    touch(slides, "_v_/stack1/frame_t.ets", "z.ome.zarr/0/0.png", "plain/zarr.json", "d_files/9/0_0.jpeg")
    write_slide(slides / "a.tif").rename(slides / "v.vsi")
    write_slide(slides / "a.tif").rename(slides / "no ending")
    (slides / "c.czi").write_bytes(b"ZISRAWFILE".ljust(600, b"\0"))
    others = ["d.dzi", "k.KFB", "l.lif", "n.nd2", "p.i2syntax", "p.isyntax", "s.sdpc"]
    for name in others:
        (slides / name).write_bytes(bytes(range(256)))
    outcomes = {outcome.path.name: outcome for outcome in map_slides(slides, tmp_path / "out")}
    assert outcomes.pop("no ending").summary.tissue_mm2 == pytest.approx(TISSUE_MM2, rel=0.05)
    assert set(outcomes) == {*others, "c.czi", "v.vsi", "z.ome.zarr", "plain"}
    for outcome in outcomes.values():
        assert "does not support" in outcome.message
        assert "to convert it" in outcome.message
        assert "damaged" not in outcome.message


def test_dicom_files_count_once_a_series(tmp_path, real_data):
    copies = {
        "one/IM1": "tiny",
        "one/IM2": "tiny",
        "two/a.dcm": "tiny",
        "two/b.dcm": "tiny",
        "two/c.dcm": "coarse",
    }
    for name, kind in copies.items():
        touch(tmp_path, name)
        shutil.copyfile(real_data / f"slides/dicom-{kind}/slide.dcm", tmp_path / name)
    assert found(tmp_path) == ["one", "two/a.dcm", "two/c.dcm"]


@pytest.mark.parametrize("output", [".", "results"])
def test_results_inside_the_input_folder_are_not_taken_for_slides(tmp_path, output):
    slides = [write_slide(tmp_path / name) for name in ("overview.tif", "probabilities.ome.tif", "x.tif")]
    map_slides(tmp_path, tmp_path / output)
    assert [outcome.path for outcome in map_slides(tmp_path, tmp_path / output)] == slides


def test_the_pictures_of_a_case_are_not_taken_for_slides(tmp_path):
    touch(tmp_path, "x.svs", "rapsodi/01.tif", "rapsodi/mine.tif")
    write_folder(tmp_path / "case.json", {"format_version": 1}, {"rapsodi/01.tif": Path.touch})
    assert found(tmp_path) == ["x.svs", "rapsodi/mine.tif"]


def test_the_plot_of_a_component_map_is_not_taken_for_a_slide(tmp_path):
    touch(tmp_path, "a.ome.tif", "a.curve.png", "a.thresholds.json", "mine.curve.png")
    assert found(tmp_path) == ["a.ome.tif", "mine.curve.png"]


def test_one_file_spelled_in_several_ways_is_one_input(tmp_path, monkeypatch):
    touch(tmp_path, "a/x.svs")
    monkeypatch.chdir(tmp_path)
    assert len(find_slides(["a/x.svs", tmp_path / "a/x.svs", "a/../a/x.svs", "a", "."])) == 1


def test_a_column_of_settings_is_never_lost_to_its_heading(tmp_path):
    write_slide(tmp_path / "a.tif")
    (table := tmp_path / "cohort.csv").write_text("path,Specimen_Type,specimen id\na.tif,biopsy,7\n")
    assert find_slides([table])[0].specimen == "biopsy"
    table.write_text("path,mpp_um\na.tif,0.25\n")
    assert "none named 'mpp'" in find_slides([table])[0].fault


def test_a_table_gives_each_slide_its_settings_and_a_faulty_row_fails_alone(tmp_path):
    for name in "abcd":
        write_slide(tmp_path / f"slides/{name}.tif", mpp=None)
    rows = [
        "slides/a.tif;1;Biopsy",
        "slides/b.tif;;",
        "slides/gone.tif;;",
        "slides/c.tif;-1;",
        "slides/d.tif;;x",
        ";2;",
    ]
    (tmp_path / "cohort.csv").write_text("\n".join(["Our study", "File name;MPP;Specimen", *rows]))
    a, b, *faulty = map_slides(tmp_path / "cohort.csv", tmp_path / "out", mpp=2)
    assert (a.summary.mpp, a.summary.rules.specimen) == (1, "biopsy")
    assert (b.summary.mpp, b.summary.rules.specimen) == (2, "prostatectomy")
    assert b.summary.tissue_mm2 == pytest.approx(TISSUE_MM2, rel=0.05)
    for outcome, place in zip(
        faulty, ["5, column 'path'", "6, column 'mpp'", "7, column 'spec", "8, "], strict=True
    ):
        assert outcome.message.startswith(f"cohort.csv, line {place}")
    assert len(summary_rows(tmp_path / "out")) == len(rows)


def test_one_slide_with_two_pixel_sizes_is_refused(tmp_path):
    touch(tmp_path, "x.png")
    (tmp_path / "t.csv").write_text("path,mpp\nx.png,1\nx.png,2\n")
    with pytest.raises(UsageError, match=r"x\.png is given twice"):
        find_slides([tmp_path / "t.csv"])


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["a/x.svs", "a/y.svs"], ["x", "y"]),
        (["a/x.svs", "b/x.svs", "b/y.svs"], ["a-x", "b-x", "y"]),
        (["a/case.1.svs", "a/case.2.svs"], ["case.1", "case.2"]),
        (["a/x.svs", "a/x.tif"], ["x-svs", "x-tif"]),
        (["a/x.svs", "a/X.svs"], ["x-1", "X-2"]),
        (["p1/he/x.svs", "p2/he/x.svs"], ["p1-he-x", "p2-he-x"]),
        (["a/Summary.csv.tif"], ["a-Summary.csv"]),
        (["a/é 1.svs", "a/nul.svs", "a/...svs", "a/q?.svs"], ["é 1", "nul_", "__", "q_"]),
    ],
)
def test_a_folder_is_named_as_plainly_as_can_be(paths, names):
    assert choose_names([Path("/", path) for path in paths], ["summary.csv"]) == names


PARTS = st.sampled_from(["x", "X", "x-1", "x.", "a", "a-x", "é", "e\u0301", "x-svs", "x?", "x_", "ü" * 120])


@given(st.lists(st.tuples(PARTS, PARTS, st.sampled_from([".svs", ".tif"])), unique=True), st.lists(PARTS))
def test_names_never_collide_even_where_case_and_accents_are_folded(parts, taken):
    def fold(name):
        return unicodedata.normalize("NFC", name).upper()

    names = choose_names([Path("/", folder, stem + ending) for folder, stem, ending in parts], taken)
    assert len(set(map(fold, names)) - set(map(fold, taken))) == len(parts)
    assert all(len(name.encode()) < 255 and name == name.strip(". ") for name in names)
