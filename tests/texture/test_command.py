import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import glandmap
from glandmap.components import COLOURS
from glandmap.texture import FEATURE_NAMES, PAPER_FEATURES
from tests.support.components import synthetic_tissue, write_slide

LEVELS = np.random.default_rng(0).integers(1, 4, (250, 300), np.uint8)


def picture(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


@pytest.fixture
def table(cli, tmp_path):
    def measure(*arguments):
        run = cli("features", *arguments, "-o", tmp_path / "features.csv")
        assert run.status == 0, run.err
        return pd.read_csv(tmp_path / "features.csv")

    return measure


@pytest.mark.parametrize("pixels", [LEVELS, COLOURS[LEVELS]], ids=["numbers", "colours"])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_map_of_unknown_scale_is_one_region(table, tmp_path, pixels, suffix):
    rows = table(picture(tmp_path / f"map{suffix}", pixels))
    np.testing.assert_allclose(rows[list(FEATURE_NAMES)], glandmap.texture_features(LEVELS), rtol=1e-8)
    assert rows["width_um"].isna().all()


def test_a_map_with_a_scale_is_cut_into_regions(table, tmp_path):
    rows = table(picture(tmp_path / "map.png", LEVELS), "--mpp", 2, "--paper-features")
    assert rows[["x_um", "y_um", "width_um", "height_um"]].to_numpy().tolist() == [
        [0, 0, 480, 480],
        [480, 0, 120, 480],
        [0, 480, 480, 20],
        [480, 480, 120, 20],
    ]
    assert tuple(rows.columns[8:]) == PAPER_FEATURES
    expected = glandmap.texture_features(LEVELS[:240, 240:])[list(PAPER_FEATURES)]
    np.testing.assert_allclose(rows.iloc[1:2, 8:], expected, rtol=1e-8)


def test_a_slide_and_its_saved_map_give_the_same_rows(cli, table, tmp_path):
    rgb = np.full((400, 3200, 3), 242, np.uint8)
    rgb[:, 2000:] = synthetic_tissue(400, 1200)[0]
    slide = write_slide(tmp_path / "slide.tif", rgb)
    cli("components", slide, "-o", tmp_path / "map.ome.tif")
    direct, saved = (
        table(path).drop(columns=["path", "tissue_share"]) for path in (slide, tmp_path / "map.ome.tif")
    )
    assert direct["x_um"].tolist() == [960, 1440]
    pd.testing.assert_frame_equal(direct, saved)


def test_bad_inputs_are_named_and_the_others_are_measured(cli, tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([LEVELS] * 5))
    tifffile.imwrite(tmp_path / "double.tif", LEVELS.astype(float))
    causes = {
        tmp_path / "stack.tif": "a stack of images",
        tmp_path / "double.tif": "holds float64 values",
        picture(tmp_path / "from-zero.png", LEVELS - 1): "1 (nucleus)",
        picture(tmp_path / "black.png", LEVELS * 0): "all black",
        picture(tmp_path / "unscaled.png", synthetic_tissue(100, 100)[0]): "--mpp",
        write_slide(tmp_path / "blank.tif", np.full((400, 400, 3), 243, np.uint8)): "no tissue",
        tmp_path / "absent.svs": "cannot be read",
    }
    good = picture(tmp_path / 'good, "100%".png', LEVELS)
    run = cli("features", *causes, good, "-o", tmp_path / "features.csv")
    assert run.status == 1
    for line, (path, cause) in zip(run.err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"error: {path}")
        assert cause in line
    assert pd.read_csv(tmp_path / "features.csv")["path"].tolist() == [str(good)]


def test_folders_and_tables_are_taken_as_for_mapping(cli, table, tmp_path):
    (tmp_path / "maps").mkdir()
    paths = [str(picture(tmp_path / "maps" / name, LEVELS)) for name in ("a.png", "b.png")]
    assert table(tmp_path / "maps", paths[0])["path"].tolist() == paths
    listing = tmp_path / "list.csv"
    listing.write_text("File;mpp\nmaps/a.png;1,5\nmaps/b.png;\n")
    assert table(listing, "--mpp", 1)["width_um"].tolist() == [450, 300]
    assert "also an input" in cli("features", listing, "-o", listing).err


def test_an_earlier_table_survives_a_run_that_measures_nothing(cli, tmp_path):
    output = tmp_path / "features.csv"
    output.write_text("earlier")
    assert cli("features", tmp_path / "absent.svs", "-o", output).status == 1
    assert output.read_text() == "earlier"
