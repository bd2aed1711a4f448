import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from glandmap import load_model
from glandmap.errors import FileError, GlandmapError
from glandmap.models import Model, make_scorer
from tests.support.results import MANIFEST


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_model_reads_back_whole(tmp_path):
    model = Model(MANIFEST, {"weights": np.arange(6.0).reshape(2, 3)}, {"net": b"graph"})
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.manifest, loaded.networks, loaded.digest) == (MANIFEST, {"net": b"graph"}, model.digest)
    np.testing.assert_array_equal(loaded.arrays["weights"], model.arrays["weights"])


def test_a_rewritten_file_is_read_again(tmp_path):
    for value in (1.0, 2.0):
        Model(MANIFEST, {"weights": np.array(value)}).save(tmp_path / "model")
        assert load_model(tmp_path / "model").arrays["weights"] == value


def test_a_pickled_array_is_refused(tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], object), allow_pickle=True)
    members = {"manifest.json": MANIFEST.model_dump_json(), "weights.npy": buffer.getvalue()}
    with pytest.raises(FileError, match="not a glandmap model"):
        load_model(write_zip(tmp_path / "model", members))


@pytest.mark.parametrize("fault", [(b"}", b"("), (b"<f8", b"<,8"), (b"(6,)", b"(7,)")])
def test_an_array_with_a_faulty_header_is_refused(tmp_path, fault):
    buffer = io.BytesIO()
    np.save(buffer, np.zeros(6))
    members = {"manifest.json": MANIFEST.model_dump_json(), "weights.npy": buffer.getvalue().replace(*fault)}
    with pytest.raises(FileError, match="damaged"):
        load_model(write_zip(tmp_path / "model", members))


def test_a_newer_format_asks_for_an_update(tmp_path):
    manifest = json.dumps(MANIFEST.model_dump() | {"format_version": 2})
    with pytest.raises(FileError, match="format version 2; update"):
        load_model(write_zip(tmp_path / "model", {"manifest.json": manifest}))


def test_an_unknown_name_lists_the_bundled_models():
    with pytest.raises(FileError, match="default, open"):
        load_model("defualt")


@pytest.mark.parametrize("networks", [{}, {"trunk_int8": b"junk", "trunk_float": b"junk"}])
def test_a_damaged_network_is_a_clear_error(networks):
    with pytest.raises(GlandmapError, match=r"damaged|cannot be loaded"):
        make_scorer(replace(load_model("open"), networks=networks))


@pytest.mark.parametrize(("name", "has_panda"), [("default", True), ("open", False)])
def test_bundled_models_state_their_licence_data_accuracy_and_limits(name, has_panda):
    manifest = load_model(name).manifest
    assert ("CC BY-NC-SA 4.0" in manifest.licence) == has_panda
    assert ("panda" in {source.name for source in manifest.training_data}) == has_panda
    assert all(source.credit for source in manifest.training_data)
    assert manifest.accuracy
    assert manifest.limits
