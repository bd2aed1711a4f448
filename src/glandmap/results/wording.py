"""Phrases that the console, the pages and the viewer share."""

from glandmap.labels import Specimen
from glandmap.results.numbers import counted


def suspicious_foci(count: int) -> str:
    return counted(count, "suspicious focus", "suspicious foci")


def specimen_phrase(specimen: Specimen, recognised: bool, cores: int | None, levels: int | None) -> str:
    """Say what was taken to lie on a slide: "recognised as a biopsy of 2 cores, 3 levels counted once"."""
    phrase = f"{'recognised' if recognised else 'mapped'} as a {specimen}"
    if cores:
        phrase += f" of {counted(cores, 'core')}"
    return f"{phrase}, {levels} levels counted once" if levels and levels > 1 else phrase
