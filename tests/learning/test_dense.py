from dataclasses import replace

import numpy as np
import pytest
import shapely

from glandmap import load_model, map_slide, open_slide
from glandmap.annotations import Outline, write_qupath
from glandmap.demo import textures
from glandmap.errors import GlandmapError
from glandmap.labels import Label
from glandmap.learning.adapt import adapt_model, refit_head
from glandmap.learning.cohort import CohortRow, Unmarked
from glandmap.learning.dense import train_dense
from glandmap.learning.dense.plan import TRANSFORMER, Plan
from glandmap.learning.provenance import training_fingerprints
from glandmap.learning.targets import cell_targets
from glandmap.models.head import Head
from glandmap.slides import find_tissue
from tests.support.slides import write_tiff


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Synthetic images of 640 µm, by what they show."""
    folder = tmp_path_factory.mktemp("images")
    for draw in (textures.stroma, textures.pattern_3, textures.pattern_4):
        write_tiff(folder / f"{draw.__name__}.tif", draw()[:320, :320], 2)
    return {path.stem: path for path in folder.iterdir()}


def labelled(path, label, **fields):
    return CohortRow(path, path.stem, label=label, **fields)


def run_on(rows, plan, checkpoints):
    from glandmap.learning.dense.balance import Lessons
    from glandmap.learning.dense.tiles import read_tiles
    from glandmap.learning.dense.training import DenseRun

    tiles = read_tiles(rows)
    return DenseRun(rows, tiles, Lessons.of(tiles, rows), plan, checkpoints, device="cpu")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize(("unmarked", "benign_cells"), [(Unmarked.BENIGN, 300), (Unmarked.UNKNOWN, 0)])
def test_tissue_outside_the_outlines_teaches_only_if_it_is_benign(images, tmp_path, unmarked, benign_cells):
    with open_slide(images["pattern_3"]) as slide:
        tissue = find_tissue(slide)
    write_qupath(tmp_path / "marks.geojson", [Outline("G4+3", shapely.box(0, 0, 320, 320))], tissue.frame)
    row = CohortRow(images["pattern_3"], "", annotations=tmp_path / "marks.geojson", unmarked=unmarked)
    totals = cell_targets(row, tissue, 32).sum(axis=(1, 2))
    assert totals == pytest.approx([benign_cells, 100 / 3, 200 / 3, 0, 0], abs=1)


def test_adapting_learns_what_is_marked_and_keeps_the_patterns_that_are_not(images):
    # This laboratory calls the synthetic pattern 3 benign.
    adapted = adapt_model([labelled(images["pattern_3"], Label.BENIGN)], name="ours", start="default")
    assert map_slide(images["pattern_3"], model="default").mean_cancer_probability > 0.5
    assert map_slide(images["pattern_3"], model=adapted).mean_cancer_probability < 0.3
    assert training_fingerprints(adapted) == training_fingerprints(load_model("default")) | {"pattern_3"}
    assert (adapted.manifest.accuracy, adapted.manifest.licence) == (
        (),
        load_model("default").manifest.licence,
    )
    old, new = Head.of(load_model("default")), Head.of(adapted)
    assert (new.probabilities(old.class_mean[2:])[0] > 0.5).all()
    assert new.probabilities(old.class_mean[2:])[1:].argmax(0).tolist() == [1, 2]


def test_adapting_to_two_patterns_moves_the_line_between_them():
    head = Head.of(load_model("open"))
    random = np.random.default_rng(0)
    # Both of this laboratory's patterns look like the old pattern 3.
    offset = random.normal(0, 0.5, 128) * np.sqrt(np.diag(head.class_covariance[1]))
    noise = random.multivariate_normal(
        head.class_mean[1], head.class_covariance[1] / 4, 2000, check_valid="ignore"
    )
    features = np.float32(noise + np.outer(np.arange(2000) % 2, offset))
    targets = np.eye(5, dtype=np.float32)[1 + np.arange(2000) % 2]
    chosen = refit_head(head, features, targets, memory=1).probabilities(features)[1:].argmax(0)
    assert np.mean(chosen == np.arange(2000) % 2) > 0.9


def test_a_site_that_gives_the_class_away_is_offset(images):
    from glandmap.learning.dense.balance import drawing_weights, site_logits
    from glandmap.learning.dense.tiles import read_tiles

    rows = [
        labelled(images["stroma"], Label.BENIGN, groups={"site": "a"}),
        labelled(images["pattern_4"], Label.G4, groups={"site": "b"}),
    ]
    tiles = read_tiles(rows)
    weights = drawing_weights(tiles, rows)
    assert weights[tiles.row == 0].sum() == pytest.approx(0.5)
    expected = np.where(tiles.row == 0, -1, 1) * np.log(3)
    assert site_logits(tiles, rows, weights)[:, 0] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("stage_steps", [4, 3])
def test_an_interrupted_run_ends_where_an_unbroken_one_does(
    images, tmp_path, torch, monkeypatch, stage_steps
):
    from glandmap.learning.dense import fitting

    rows = [labelled(images["stroma"], Label.BENIGN), labelled(images["pattern_3"], Label.G3)]
    plan = Plan(steps=4, batch_crops=4, steadying_share=0.75)
    run = run_on(rows, plan, tmp_path / "a")
    unbroken = run.fit().state_dict()

    def interrupted(steps, *_):
        if len(steps) == stage_steps:
            yield from steps[:2]
            raise KeyboardInterrupt
        yield from steps

    broken = replace(run, checkpoints=tmp_path / "b")
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(fitting, "track", interrupted)
        with pytest.raises(KeyboardInterrupt):
            broken.fit()
    assert min(torch.load(path)["steps"] for path in broken.checkpoints.iterdir()) == 2
    torch.testing.assert_close(broken.fit().state_dict(), unbroken)


def test_steadying_asks_nothing_of_a_network_that_ignores_colour_and_turns(images, torch, monkeypatch):
    from glandmap.learning.dense.augment import Augmenter
    from glandmap.learning.dense.losses import steadying_loss
    from glandmap.learning.dense.networks import Classifier, Network

    rows = [labelled(images["stroma"], Label.BENIGN), labelled(images["pattern_3"], Label.G3)]
    batches = run_on(rows, Plan(), None).batches
    torch.manual_seed(0)
    # A cell's mean colour is the same at every turn, so the teacher's cells must come back to their places.
    by_colour = Classifier(Network(torch.nn.AvgPool2d(16), channels=3, halo_px=0))
    torch.nn.init.normal_(by_colour.head.weight)
    with torch.no_grad():
        assert steadying_loss(by_colour, by_colour, batches, 9) > 1e-3
        monkeypatch.setattr(Augmenter, "pair_at_any_depth", lambda self, rgb, beyond_edge: (rgb, rgb))
        assert max(steadying_loss(by_colour, by_colour, batches, 9) for _ in range(20)) < 1e-9


def test_a_network_trained_from_nothing_maps_with_the_base_install(images, tmp_path, torch):

    rows = [labelled(images["stroma"], Label.BENIGN), labelled(images["pattern_3"], Label.CANCER)]
    model = run_on(rows, Plan(steps=80, batch_crops=9, learning_rate=1e-3), tmp_path).model("new")
    stroma, tumour = (map_slide(row.path, model=model) for row in rows)
    assert stroma.mean_cancer_probability < 0.5 < tumour.mean_cancer_probability
    assert (tumour.mean_pattern_probability, tumour.grade_group) == (None, None)
    assert b"glandmap/" not in model.networks["trunk_float"]


def test_further_training_starts_from_the_bundled_weights(images, tmp_path, torch):
    rows = [labelled(images["stroma"], Label.BENIGN), labelled(images["pattern_4"], Label.G4)]
    model = train_dense(rows, name="tuned", start="default", steps=1, checkpoints=tmp_path)
    assert map_slide(images["pattern_3"], model=model).grade_group == 1
    assert "CC BY-NC-SA" in model.manifest.licence


def test_a_timm_trunk_gives_one_cell_for_sixteen_pixels(torch):
    from glandmap.learning.dense.networks import make_network

    network = make_network("resnet18").eval()
    images = torch.zeros(1, 3, 48 + 2 * network.halo_px, 80 + 2 * network.halo_px)
    assert network(images).shape == (1, 3, 5, 256)


def test_one_class_cannot_train(images, tmp_path, torch):
    with pytest.raises(GlandmapError, match="both benign tissue and cancer"):
        train_dense([labelled(images["stroma"], Label.BENIGN)], name="x", checkpoints=tmp_path)


def test_the_second_look_learns_and_gives_the_same_answers_in_int8(images, tmp_path, torch, monkeypatch):
    from glandmap.learning.dense import networks, packing, training
    from glandmap.models.runtime import open_session

    monkeypatch.setattr(training, "make_network", lambda name, pretrained: networks.make_network(name))
    monkeypatch.setattr(packing, "_SECOND_LOOK_SAMPLE_CROPS", 8)
    rows = [labelled(images["stroma"], Label.BENIGN), labelled(images["pattern_3"], Label.G3)]
    run = run_on(
        rows, Plan(TRANSFORMER, steps=2, batch_crops=6, learning_rate=1e-4, steadying_share=0), tmp_path
    )
    classifier = run.fit()
    network, head = packing.pack_second_look(classifier, run.batches)
    rgb = textures.pattern_3()[np.newaxis, :160, :160].copy()
    quick = head.logits(open_session(network, b"", "cpu").run(None, {"rgb": rgb})[0][0])
    exact = (
        classifier(torch.from_numpy(rgb).permute(0, 3, 1, 2) / 255)[0, :4].permute(1, 2, 0).numpy(force=True)
    )
    assert quick.shape == (5, 5, 4)
    assert np.abs(quick - exact).mean() < 0.1 * exact.std()


def test_training_crops_lose_colour_detail_as_in_a_real_jpeg(torch):
    from glandmap.learning.dense.augment import compressed

    torch.manual_seed(0)
    # Columns of two colours that are equally bright.
    stripes = (
        torch.tensor([[0.8, 0.4, 0.6], [0.3, 0.655, 0.6]])
        .T.repeat(1, 16)[None, :, None]
        .repeat(100, 1, 32, 1)
    )
    contrast = compressed(stripes)[:, 0, 16, 15:17].diff().abs()
    assert 0.4 < (contrast < 0.05).float().mean() < 0.75
