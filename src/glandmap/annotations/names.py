"""From names as people write them to labels: the usual spellings, and the user's own label file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from glandmap.annotations.drawing import Mark, hex_colour
from glandmap.errors import UsageError
from glandmap.files import StrPath
from glandmap.labels import Label
from glandmap.tables import Problems, name_key, read_table


class Ignore(StrEnum):
    """What a label file says of outlines that are no tissue type, such as a frame around the section."""

    IGNORE = "ignore"


Meaning = Label | Ignore
KNOWN_LABELS = ", ".join(Label)
_KEY_COLUMNS = ("name", "colour", "value")

# Matched against the whole name, in lower case and without spaces or punctuation.
_CANCER = r"(prostat(e|ic))?(invasive|acinar)?(cancer(ous)?|tumou?r|(adeno)?carcinoma|malignant|pca)"
_WORDS = {
    Label.CANCER: rf"(ungraded)?{_CANCER}",
    Label.BENIGN: (
        rf"(benign|normal|healthy)(tissue|glands?|epithelium|prostate)?|no[nt]?{_CANCER}|nc|stroma|bph"
        r"|(gleason(score)?|gs?)?0\+0(=0)?|(isup(grade)?(group)?|gradegroup)0"
    ),
    Label.PIN: r"(hg|highgrade)?(pin|prostaticintraepithelialneoplasia)",
    Label.ATROPHY: r"atroph(y|ic)",
    Label.EPE: r"epe|ece|extra(prostatic|capsular)extension",
    Label.G3: r"(gleason(score)?|gs)6|(isup(grade)?(group)?|gradegroup)1",
    Label.G3_4: r"(isup(grade)?(group)?|gradegroup)2",
    Label.G4_3: r"(isup(grade)?(group)?|gradegroup)3",
    Label.G5: r"(gleason(score)?|gs)10",
}
_PREFIX = rf"(?:{_CANCER})?(?:g|gp|gs|gl|pattern|gleason(?:pattern|grade|score)?)"
_PATTERN = re.compile(rf"{_PREFIX}(?P<first>[345])(?:c|cribriform)?")
_SCORE = re.compile(
    rf"(?:{_PREFIX}|{_CANCER})?(?:(?P<before>[6-9]|10)[ab]?=?)?"
    r"(?P<first>[345])\+g?p?(?P<second>[345])(?:=?(?P<after>[6-9]|10)[ab]?)?"
)
_EXCLUSION = re.compile(r"exclu|ausschlu|ignor|hole|negativ|arte?i?fa[ck]t|fold|\bno[nt]?\b")
_LANDMARK = re.compile(
    r"frame|\broi|region|field|box|border|contour|tissue|section|specimen|\bcore|prostat|capsule|zone|gland|nucle|cell"
)
_RGB = re.compile(r"(?:rgb)?\(?(\d{1,3})[,; ]+(\d{1,3})[,; ]+(\d{1,3})\)?")


def parse_label(name: str) -> Label | None:
    """Return the label that a name plainly spells, or None, as for "Gleason 7", "GG3" and "tumour?"."""
    if name.strip() in ("CaP", "CAP"):  # in lower case it is short for the capsule
        return Label.CANCER
    text = re.sub(r"[\s_.:()]|(?<=.)-(?=.)", "", _key(name))  # the dash in "PCa-" may be a minus
    if match := _PATTERN.fullmatch(text):
        return Label(f"G{match['first']}")
    if match := _SCORE.fullmatch(text):
        first, second = int(match["first"]), int(match["second"])
        if int(match["before"] or match["after"] or first + second) == first + second:
            return Label(f"G{first}" if first == second else f"G{first}+{second}")
    return next((label for label, words in _WORDS.items() if re.fullmatch(words, text)), None)


def may_be_hole(name: str) -> bool:
    """Tell whether an ignored outline takes something away, or only marks a place, as "Tissue" does."""
    return bool(_EXCLUSION.search(name.lower())) or not _LANDMARK.search(name.lower())


def _key(name: str) -> str:
    key = name_key(name)
    return hex_colour(*map(int, rgb.groups())) if (rgb := _RGB.fullmatch(key)) else key


@dataclass(frozen=True)
class LabelMap:
    """The user's meanings for names, colours and mask values. They come before the usual spellings."""

    entries: Mapping[str, Meaning] = field(default_factory=dict)

    def meaning(self, name: str) -> Meaning | None:
        return self.entries.get(_key(name)) or parse_label(name)

    def interpret(self, mark: Mark) -> tuple[str, Meaning | None]:
        """Return the mark's name, which is the first one understood if any is, and its meaning."""
        name = next((name for name in mark.names if self.meaning(name)), mark.names[0])
        meaning = next(filter(None, map(self.meaning, (name, *mark.hints))), None)
        if meaning is Label.CANCER:  # a region titled "G4" in a layer named "Tumor" has a grade
            others = map(self.meaning, (*mark.names, mark.title, *mark.hints))
            meaning = next(
                (other for other in others if isinstance(other, Label) and other.patterns), meaning
            )
        return name, meaning


LabelSource = StrPath | Mapping[str, str] | LabelMap | None


def read_label_map(source: LabelSource) -> LabelMap:
    """Return the meanings in a label file (columns `name`, `colour` or `value`, and `label`) or a dict."""
    if source is None or isinstance(source, LabelMap):
        return source or LabelMap()
    if not isinstance(source, Mapping):
        return _read_label_file(source)
    entries = {}
    for name, label in source.items():
        if (meaning := _target(label)) is None:
            raise UsageError(f"labels: {label!r} is none of {KNOWN_LABELS}, ignore")
        entries[_key(str(name))] = meaning
    return LabelMap(entries)


def _target(label: str) -> Meaning | None:
    return Ignore.IGNORE if _key(label) == Ignore.IGNORE else parse_label(label)


def _read_label_file(path: StrPath) -> LabelMap:
    table = read_table(path, required=["label"], one_of=_KEY_COLUMNS)
    table.warn_unused()
    columns = [column for column in _KEY_COLUMNS if column in table.columns]
    problems = Problems(path)
    entries: dict[str, Meaning] = {}
    for row in table:
        with problems.gathering():
            row.require("label")
            if (meaning := _target(row.cells["label"])) is None:
                raise row.fault("label", f"is none of {KNOWN_LABELS}, ignore")
            for column in filter(row.cells.__contains__, columns):
                if entries.setdefault(_key(row.cells[column]), meaning) != meaning:
                    raise row.fault(column, "has another label further up")
    problems.raise_any()
    return LabelMap(entries)


def listed(names: Iterable[str], limit: int = 20) -> str:
    """Return names for a message, quoted so that odd characters show."""
    shown = [repr(name[:80]) for name in names]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" if len(shown) > limit else "")
