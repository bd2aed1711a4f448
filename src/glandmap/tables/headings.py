"""The one list of column headings: how each is spelt, and what other headings may be about."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher

from glandmap.errors import UnusableError

_ID = "id|ids|identifier|no|nr|num|number|nummer|numero|code|barcode|name|key|ref"
_PERSON = "patient|paciente|paziente|subject|participant|proband|donor|individual|person|患者"
_FILE = "(path|file|filename)?"

# Each pattern matches a whole heading, in lower case and without spaces, accents or punctuation.
_SPELLINGS = {
    "path": "path|file(name|path)?|(image|slide|wsi)(path|file|filename)",
    "annotations": f"(annotations?|outlines?|masks?){_FILE}",
    "label": "label",
    "labels": "labels|labels?(file|map)",
    "patient": (
        f"({_PERSON}|pat|pt|subj)s?({_ID})?|({_ID})({_PERSON})|pid|mrn|medicalrecord({_ID})?"
        f"|(hospital|nhs)(no|number)"
    ),
    "case": f"(case|fall)({_ID})?|cases",
    "accession": f"accession({_ID})?|study(id|no|nr|number)",
    "core": f"core({_ID})?",
    "mpp": "mpp|(um|μm|microns?)(per)?(px|pixel)",
    "specimen": "specimen(type|kind)?",
    "cores": "(n|num|numberof|noof)?cores|corecount",
    "levels": "(n|num|numberof|noof)?levels|levelcount",
    "position_mm": "position(mm)?|(z|depth)mm",
    "rotation": "rotation(deg|degrees|angle)?|rotate|angle",
    "flip": "flip(ped)?|mirror(ed)?",
    "mri_slice": f"(mri?|t2)slice({_ID}|index)?",
    "colour": "colou?r",
    "name": "name|class",
    "grade": "grade|pattern",
}
# Each of these stands in for the others, the earlier first. A table may well have several, so one is read.
IDENTITIES = ("patient", "case", "accession")
# "mpp_um" means mpp, but "patient_age" and "cores_positive" are columns in their own right.
_NO_STEM = (*IDENTITIES, "path", "label", "labels", "specimen", "core", "cores", "levels", "name", "value")
_STEMS = {"annotations": "annotation|outline", "position_mm": "position"}


class Topic:
    """What a heading may be about, judged by its words."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(rf"\b(?:{pattern})\b")

    def __contains__(self, heading: str) -> bool:
        return bool(self._pattern.search(_words(heading)))


PATIENT_ID = Topic(rf"(\w*({_PERSON}|accession|mrn)|pat|pt|subj|case) ?({_ID})?$")
PATIENT = Topic(
    rf"\w*({_PERSON}|accession|mrn|birth|病例|症例|病人|환자|пациент)\w*|(pat|pt|subj|case|fall) ?({_ID})?"
    "|pid|dob|age|psa|surname|(last|first|family) ?name|initials|nhs|pseudonym"
)
PERHAPS_PATIENT = Topic(
    rf"^({_ID}|uid|uuid)$|(study|specimen|sample|record|hospital|lab|biobank|trial|anon\w*|research|pathology"
    rf"|histo\w*|surgical|prostate\w*|series|exam|animal|mouse|man)({_ID})?"
)
ORDER = Topic(rf"^(\w+ )?order$|^(slice|section|slab|sequence|seq|schnitt|coupe) ?({_ID}|index|idx|order)?$")
PERHAPS_ORDER = Topic(
    r"order\w*|slices?|sections?|slab|sequence|level|block|cassette|plane|layer|index|idx|rank|z|depth"
    r"|^(slide |serial |cut )?(no|nr|num|number)$|^slide$"
)
SIDE = Topic(r"side|seite|lateral\w*|left|right|l ?r|quadrant|quarter|half|hemi\w*|lobe|piece|fragment")
REMARK = Topic(r"notes?|comments?|remarks?|description|quality|thickness|stain\w*|scan\w*|batch")


def column_key(heading: str) -> str:
    """Return the form in which headings are compared: "Patient ID " and "patient_id" are one column."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", heading).casefold()).strip("_") or heading


def _words(heading: str) -> str:
    """Return "patient id" for "PatientID", and "numero" for "Numéro"."""
    letters = (
        letter for letter in unicodedata.normalize("NFD", heading) if not unicodedata.combining(letter)
    )
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", "".join(letters).replace("#", " no"))
    return column_key(parted).replace("_", " ")


def listed_as(heading: str) -> str | None:
    """Return the column of the list that a heading spells."""
    squeezed = _words(heading).replace(" ", "")
    return next((name for name, pattern in _SPELLINGS.items() if re.fullmatch(pattern, squeezed)), None)


def name_columns(headings: Sequence[str], wanted: Collection[str], aliases: Mapping[str, str]) -> list[str]:
    """Return each heading's column: the `wanted` one that it best stands for, or else its own key."""
    columns = [column_key(heading) for heading in headings]
    meanings = [listed_as(heading) or key for heading, key in zip(headings, columns, strict=True)]
    for name in wanted:
        stand_ins = [alias for alias, target in aliases.items() if target == name]
        for meaning in (name, *stand_ins, *(IDENTITIES if name in IDENTITIES else ())):
            if name not in columns and meaning in meanings:
                spelt = [index for index, found in enumerate(meanings) if found == meaning]
                spelt.sort(key=lambda index: "name" in columns[index])  # two patients may share a name
                for index in spelt[:1] if meaning in IDENTITIES else spelt:
                    columns[index] = name
    return columns


def refuse_misspelt(absent: Iterable[str], unused: Iterable[str]) -> None:
    """Stop if an unused heading looks like an absent column, which would silently lose its effect."""
    unknown = {column_key(heading): heading for heading in unused if not listed_as(heading)}
    for column in absent:
        for key, heading in unknown.items():
            if _resembles(key, column):
                raise UnusableError(
                    f"has a column {heading!r} but none named '{column}'; rename it, or add that column"
                )


def _resembles(key: str, column: str) -> bool:
    if re.match(_STEMS.get(column, column), key):
        return column not in _NO_STEM
    if key[0] != column[0] or f"{key}s" in _NO_STEM:  # neither a "score" nor a "core" is a count of cores
        return False
    return SequenceMatcher(None, key, column).ratio() >= 0.8
