import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import glandmap
from glandmap.errors import FileError, GlandmapError, UsageError
from glandmap.learning import Method, evaluate, train
from glandmap.learning.evaluation import experiments
from glandmap.learning.methods import make_learner
from glandmap.learning.methods.whole_slide import FittedModel
from glandmap.models import Scores, scorer
from tests.support.components import write_slide
from tests.support.learning import (
    HALF_MM2,
    REGION_UM,
    benign_tissue,
    cancer_tissue,
    marked_slide,
    prepared,
    write_cohort,
)

# timm's smallest network, which it keeps for tests.
TINY = "test_resnet"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`cohort.csv` has three marked slides, and `unseen.csv` a fourth."""
    folder = tmp_path_factory.mktemp("marked")
    rows = [marked_slide(folder, seed) for seed in range(4)]
    write_cohort(folder, rows[:3])
    write_cohort(folder, rows[3:], "unseen.csv")
    return folder


@pytest.fixture
def options(folder):
    return {"cache": folder, "region_um": REGION_UM, "workers": 1}


@pytest.fixture(scope="module")
def fisher(folder):
    return train(folder / "cohort.csv", "fisher", cache=folder, region_um=REGION_UM)


@pytest.mark.parametrize("method", ["logistic", "svm", "boosting"])
def test_a_trained_model_maps_the_cancer_of_a_new_slide(folder, tmp_path, cli, method):
    model = tmp_path / "ours"
    settings = "--region-um", REGION_UM, "--cache", folder
    assert cli("train", folder / "cohort.csv", "--method", method, "-o", model, *settings).status == 0
    result = glandmap.map_slide(folder / "3.tif", model=model, speck_mm2=0.01)
    assert result.cancer_mm2 == pytest.approx(HALF_MM2, rel=0.2)
    assert result.lesions[0].centre_mm[0] == pytest.approx(0.12, abs=0.03)
    assert result.grade_group is None


def test_mapping_needs_neither_scikit_learn_nor_torch(folder, tmp_path, options):
    train(folder / "cohort.csv", "boosting", **options).save(tmp_path / "model")
    script = "import sys, glandmap; glandmap.map_slide(sys.argv[1], model=sys.argv[2]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, folder / "3.tif", tmp_path / "model"], text=True
    )
    assert not {"sklearn", "torch", "pandas"} & set(loaded.split())


def both_routes(folder, method, **options):
    """Return the last slide's probabilities from the fit itself, and from its model as `map` runs it."""
    regions = prepared(folder / "cohort.csv", region_um=128, **options)
    learner = make_learner(Method(method), regions)
    regions.prepare(learner.measures)
    last = np.array([False, False, True])
    fitted = learner.fit(~last)
    routes = fitted, FittedModel(regions, fitted.model("ours"))
    return [route.predict(last, 0.5)["cancer"] for route in routes], regions.is_cancer[regions.of(last)]


def test_validation_and_mapping_give_the_same_probabilities(folder):
    (validated, mapped), _ = both_routes(folder, "logistic")
    assert mapped == pytest.approx(validated, abs=1e-5)


def test_a_model_of_patches_maps_slides_in_regions_of_their_size(folder, tmp_path):
    rows = []
    for seed in range(6):
        write_slide(tmp_path / f"{seed}.tif", (benign_tissue, cancer_tissue)[seed % 2](seed, 240))
        rows.append({"path": f"{seed}.tif", "label": ("benign", "G3")[seed % 2], "patient": "P"})
    model = train(write_cohort(tmp_path, rows), "logistic", cache=tmp_path)
    assert model.manifest.window_um == REGION_UM
    assert (
        evaluate(folder / "unseen.csv", models=model, cache=folder, region_um=REGION_UM).metrics["logistic"][
            "auc"
        ]
        == 1
    )
    with pytest.raises(FileError, match="no region of 120 µm that is cancer"):
        train(write_cohort(tmp_path, rows[::2]), "logistic", cache=tmp_path)


def test_a_model_is_not_evaluated_on_its_training_images_under_any_name(folder, fisher, tmp_path, options):
    shutil.copy(folder / "1.tif", tmp_path / "renamed.tif")
    with pytest.raises(FileError, match=r"1 image\(s\) that the model fisher was trained on"):
        evaluate(write_cohort(tmp_path, [{"path": "renamed.tif", "label": "G3"}]), models=fisher, **options)


def test_nor_is_a_method_that_starts_from_such_a_model(folder, tmp_path, options):
    train(folder / "cohort.csv", "adapt", start="open", **options).save(tmp_path / "adapted")
    with pytest.raises(FileError, match=r"was trained on.*adapt starts from it: give --from open"):
        evaluate(folder / "cohort.csv", "adapt", start=tmp_path / "adapted", **options)


def test_dice_area_error_and_kappa_of_a_known_map(folder, fisher, tmp_path, cli, monkeypatch):
    class Known:
        """Calls the left 192 µm pattern 4, where the outline is 240 µm wide."""

        def __init__(self, model, device):
            pass

        def score(self, slide, tissue, workers):
            cancer = np.tile(np.float32(np.arange(15) < 6), (8, 1))
            return Scores(32, cancer, cancer * np.float32([0, 1, 0])[:, None, None])

    monkeypatch.setattr("glandmap.models.texture.Known", Known, raising=False)
    monkeypatch.setitem(scorer._SCORERS, "texture", ("glandmap.models.texture", "Known"))
    fisher.save(tmp_path / "known.glandmap")
    settings = "--region-um", REGION_UM, "--cache", folder
    run = cli(
        "evaluate", folder / "unseen.csv", "--model", tmp_path / "known.glandmap", "-o", tmp_path, *settings
    )
    assert run.status == 0, run.err
    found = json.loads((tmp_path / "metrics.json").read_text())["known"]
    assert found["outlines"]["dice"] == pytest.approx(2 * 192 / (192 + 240), abs=0.02)
    assert found["outlines"]["area_error_mm2"] == pytest.approx(-0.048 * 0.24, abs=0.002)
    assert (found["auc"], found["by_tissue_type"]["G4"]["regions"]) == (1, 4)
    assert np.trace(found["grading"]["confusion"]) >= 6
    assert found["grading"]["kappa"] >= 0.5


def test_a_blank_slide_takes_no_part_and_maps_as_no_tissue(folder, fisher, tmp_path, options):
    blank = write_slide(tmp_path / "blank.tif", np.full((480, 480, 3), 243, np.uint8))
    rows = [{"path": blank, "label": "G3", "patient": "blank"}]
    rows += [
        {"path": folder / f"{n}.tif", "annotations": folder / f"{n}.geojson", "patient": n} for n in (0, 1)
    ]
    found = evaluate(write_cohort(tmp_path, rows), ["logistic", "colour"], **options)
    assert found.metrics["logistic"]["regions"] == 16
    assert found.notes == ["1 image(s) had no region of tissue with a known label, and took no part."]
    assert glandmap.map_slide(blank, model=fisher).status == "no_tissue"


def test_the_sweep_changes_one_setting_at_a_time(folder, options, monkeypatch):
    monkeypatch.setattr(experiments, "SWEPT_REGIONS_UM", (120.0, 240.0))
    monkeypatch.setattr(experiments, "SWEPT_REDUCTIONS", (0.25, 1.0))
    found = evaluate(folder / "cohort.csv", ["logistic", "colour"], sweep=True, **options).metrics
    trials = found["logistic"]["region_sweep"]
    assert [(trial["region_um"], trial["reduction"]) for trial in trials] == [
        (120, 0.25),
        (240, 0.25),
        (120, 1),
    ]
    assert trials[0]["auc"] == found["logistic"]["auc"] > 0.9
    assert found["colour"]["auc"] > 0.9


@pytest.mark.parametrize("name", ["cohort.csv", "0.tif", "0.geojson"])
def test_a_model_never_replaces_an_input(folder, cli, name):
    assert (
        "is also an input" in cli("train", folder / "cohort.csv", "--method", "svm", "-o", folder / name).err
    )


def test_a_model_whose_parts_do_not_fit_is_refused(folder, fisher):
    with pytest.raises(GlandmapError, match="is damaged"):
        glandmap.map_slide(
            folder / "3.tif", model=replace(fisher, arrays={**fisher.arrays, "weight": np.ones(3)})
        )


@pytest.mark.parametrize("method", ["alexnet-raw", "dense"])
def test_a_missing_extra_gives_the_line_that_installs_it(folder, options, monkeypatch, method):
    for name in ("methods.tiles", "dense.training"):
        monkeypatch.delitem(sys.modules, f"glandmap.learning.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(GlandmapError, match=r'pip install "\.\[train\]"'):
        train(folder / "cohort.csv", method, **options)


class TestNetworks:
    """The weights are synthetic, in the files' real formats."""

    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    @pytest.fixture
    def tiny(self, torch, tmp_path):
        torch.manual_seed(0)
        torch.save(pytest.importorskip("timm").create_model(TINY).state_dict(), tmp_path / "tiny.pth")
        return {"backbone": TINY, "weights": tmp_path / "tiny.pth", "input_px": 48, "device": "cpu"}

    @pytest.mark.parametrize("method", ["alexnet-components", "alexnet-raw"])
    def test_a_network_learns_and_its_int8_model_agrees(self, folder, tiny, method):
        (validated, mapped), is_cancer = both_routes(folder, method, epochs=25, batch_size=16, **tiny)
        assert validated[is_cancer].mean() > validated[~is_cancer].mean() + 0.05
        assert mapped == pytest.approx(validated, abs=0.05)

    def test_alexnet_starts_from_the_file_and_moves_at_the_papers_rates(self, torch, folder, tmp_path):
        with torch.device("meta"):
            shapes = pytest.importorskip("torchvision").models.alexnet().state_dict()
        # Expanded views keep the file to a few bytes.
        torch.save(
            {name: torch.tensor(1e-3).expand(part.shape) for name, part in shapes.items()}, tmp_path / "w.pth"
        )
        regions = prepared(
            folder / "unseen.csv", region_um=240, weights=tmp_path / "w.pth", epochs=1, device="cpu"
        )
        learner = make_learner(Method.ALEXNET_RAW, regions)
        torch.manual_seed(0)
        _, (_, new_bias) = learner.backbone.two_way_copy()
        network = learner.fit(np.ones(1, bool)).network
        # Adam's first step moves a weight by exactly its rate.
        assert (network.features[0].weight - 1e-3).abs().max().item() == pytest.approx(1e-4, rel=0.01)
        assert (network.classifier[-1].bias - new_bias).abs().tolist() == pytest.approx([2e-3] * 2, rel=0.01)
        assert learner.settings.input_px == 227

    def test_a_network_never_falls_back_to_random_weights(self, torch, folder, tiny, options, monkeypatch):
        state = torch.load(tiny["weights"])
        del state["conv1.0.weight"]
        torch.save(state, tiny["weights"])
        with pytest.raises(FileError, match="does not hold the ImageNet weights"):
            train(folder / "cohort.csv", "alexnet-raw", **tiny, **options)
        with pytest.raises(UsageError, match="no model named"):
            train(folder / "cohort.csv", "alexnet-raw", backbone="resnet-nineteen", **options)

        def offline(**_):
            raise OSError("no network")

        monkeypatch.setattr("torchvision.models.alexnet", offline)
        with pytest.raises(GlandmapError, match=r"cannot be fetched.*--weights"):
            train(folder / "cohort.csv", "alexnet-raw", **options)
