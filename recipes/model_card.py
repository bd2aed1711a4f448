"""What the bundled models say about themselves: credits, licence, measured accuracy and limits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from glandmap.labels import Label
from glandmap.learning.metrics import auc, bootstrap_interval
from glandmap.models import Accuracy, Model
from glandmap.models.settings import SECOND_LOOK
from recipes.calibration import ScoredImage

Statistic = Callable[[NDArray[np.intp]], float | None]

CREDITS = {
    "zurich": ("Arvaniti et al., Sci Rep 2018, doi:10.7910/DVN/OCYCMP", "CC0"),
    "tolkach": ("Tolkach et al., Nat Mach Intell 2020", "MIT"),
    "rings": ("Salvi et al., Artif Intell Med 2021, doi:10.17632/h8bdwrtnr5.1", "CC BY 4.0"),
    "panda": ("Bulten et al., Nat Med 2022; Radboud UMC and Karolinska Institutet", "CC BY-NC-SA 4.0"),
    "tcga": ("The Cancer Genome Atlas, TCGA-PRAD; model-labelled or unlabelled", "TCGA open access"),
    "other": ("Other organs: Pathology Atlas, Serdar Balcı and contributors", "MIT"),
}
LIMITS = (
    "Accuracy was measured on patches, not on real whole mounts, and mostly for second looks that each left "
    "out half of the material. The recipe was chosen with these tests in view, so they may flatter it.",
    "It misses many of the patches that PANDA's machine-made masks from Karolinska call pattern 3. Many of "
    "them show only stroma or benign-looking glands, but subtle low-grade cancer may be missed too.",
    "It has seen little pattern 5, and no labelled seminal vesicle or PIN. It can take these for cancer.",
    "Grades are less reliable than detection. Have a pathologist review both.",
)
_MIN_IMAGES_A_PATTERN = 10


def describe(
    model: Model,
    by_halves: Sequence[ScoredImage],
    unseen: Sequence[ScoredImage],
    unseen_fast: Sequence[ScoredImage],
) -> Model:
    """`by_halves` were scored by second looks that left them out.

    The other two are PANDA's images as the model itself maps them, if it has not learnt from any.
    """
    sources = {
        source.name: source.model_copy(
            update=dict(zip(("credit", "licence"), CREDITS[source.name], strict=True))
        )
        for source in model.manifest.training_data
    }
    settings = model.manifest.settings
    without = [figure.model_dump(mode="json") for figure in _on_panda("PANDA, not trained on", unseen_fast)]
    update = {
        "training_data": tuple(sources.values()),
        "licence": "CC BY-NC-SA 4.0 (non-commercial), because of PANDA"
        if "panda" in sources
        else "CC BY 4.0",
        "accuracy": (
            *_accuracy(by_halves, with_panda=not unseen),
            *_on_panda("PANDA, not trained on", unseen),
        ),
        "settings": settings | {SECOND_LOOK: settings[SECOND_LOOK] | {"accuracy_without": without}},
        "limits": LIMITS,
    }
    return replace(model, manifest=model.manifest.model_copy(update=update))


def _accuracy(images: Sequence[ScoredImage], *, with_panda: bool) -> Iterator[Accuracy]:
    names = {
        "zurich": "Zurich left out",
        "tolkach": "Tolkach left out",
        "other": "Other organs, cases left out",
    }
    for source, name in names.items():
        yield from _measure(
            f"{name}: second look alone", [image for image in images if image.source == source]
        )
    panda = [image for image in images if image.source == "panda" and with_panda]
    yield from _on_panda("PANDA, slides left out: second look alone", panda)


def _on_panda(name: str, images: Sequence[ScoredImage]) -> Iterator[Accuracy]:
    if images:
        yield from _measure(name, images)
        yield from _measure("– Karolinska alone", _of_site(images, "karolinska"))
        yield from _measure("– Radboud alone", _of_site(images, "radboud"))
        yield _slide_weighted_auc(images)


def _of_site(images: Sequence[ScoredImage], site: str) -> list[ScoredImage]:
    return [image for image in images if image.row.groups.get("site") == site]


def _slide_weighted_auc(images: Sequence[ScoredImage]) -> Accuracy:
    """One slide gives a fifth of PANDA's cancer patches. Here each slide counts once."""
    scores = np.array([image.means[0] for image in images])
    is_cancer = np.array([image.label.is_cancer for image in images])
    _, slide, sizes = np.unique(
        [image.row.patient for image in images], return_inverse=True, return_counts=True
    )

    def statistic(rows: NDArray[np.intp]) -> float:
        return roc_auc_score(is_cancer[rows], scores[rows], sample_weight=1 / sizes[slide[rows]])

    return _figure("AUC, cancer", "– each slide counting once", statistic, np.arange(len(images)), slide)


def _figure(
    metric: str, tested_on: str, statistic: Statistic, rows: NDArray[np.intp], groups: NDArray
) -> Accuracy:
    interval = bootstrap_interval(lambda drawn: statistic(rows[drawn]), groups[rows])
    return Accuracy(
        metric=metric,
        tested_on=tested_on,
        value=round(statistic(rows), 3),
        interval_95=np.round(interval, 3).tolist(),
    )


def _measure(tested_on: str, images: Sequence[ScoredImage]) -> Iterator[Accuracy]:
    """Intervals draw whole slides where the source names them, and single images elsewhere."""
    means = np.array([image.means for image in images])
    groups = np.array([image.row.patient or image.row.fingerprint for image in images])
    is_cancer = np.array([image.label.is_cancer for image in images])
    is_3, is_4 = (np.array([image.label is label for image in images]) for label in (Label.G3, Label.G4))
    wrong, share_of_4 = (means[:, 0] > 0.5) != is_cancer, means[:, 2] / means[:, 1:3].sum(1)
    # In PANDA the site gives the pattern away, so grading is judged within one site.
    one_site = len({image.row.groups.get("site") for image in images}) == 1
    can_grade = one_site and min(is_3.sum(), is_4.sum()) >= _MIN_IMAGES_A_PATTERN
    statistics: dict[str, tuple[NDArray[np.bool_], Statistic]] = {
        "AUC, cancer": (np.ones_like(is_cancer), lambda rows: auc(is_cancer[rows], means[rows, 0])),
        "Cancer missed": (is_cancer, lambda rows: wrong[rows].mean()),
        "Benign called cancer": (~is_cancer, lambda rows: wrong[rows].mean()),
        "AUC, pattern 4 against 3": (
            (is_3 | is_4) & can_grade,
            lambda rows: auc(is_4[rows], share_of_4[rows]),
        ),
    }
    for metric, (counted, statistic) in statistics.items():
        rows = np.flatnonzero(counted)
        if len(rows) and statistic(rows) is not None:
            yield _figure(metric, tested_on, statistic, rows, groups)
