import pytest

from glandmap.annotations import parse_label, read_label_map
from glandmap.errors import FileError, UsageError
from glandmap.labels import Label

SPELLINGS = {
    Label.G3: ["g3", "G3+3", "Gleason 3", "gleason_pattern_3", "3 + 3 = 6", "Gleason 6", "ISUP 1"],
    Label.G4: ["GP4", "Pattern 4", "G4+4", "Tumor: G4", "G4C", "Ｇ４"],
    Label.G3_4: [
        "Gleason 3+4",
        "3+4",
        "GS 3+4=7",
        "Gleason 7 (3+4)",
        "Gleason score 7 = 3+4",
        "Grade group 2",
    ],
    Label.G3_5: ["G3+5"],
    Label.CANCER: ["Tumor", " TUMOUR ", "CaP", "malignant", "prostatic adenocarcinoma"],
    Label.BENIGN: ["benign", "Normal", "healthy tissue", "non-cancerous", "No tumor", "Stroma"],
    Label.PIN: ["HGPIN", "high-grade PIN"],
    Label.EPE: ["extraprostatic extension"],
}


@pytest.mark.parametrize("label", Label)
def test_usual_spellings_are_understood(label):
    assert {parse_label(name) for name in [label.value, *SPELLINGS.get(label, [])]} == {label}


@pytest.mark.parametrize(
    "name",
    [
        "",
        "3",
        "GG3",
        "Grade 3",
        "Gleason 7",
        "ISUP 4",
        "3+4=8",
        "G2",
        "G34",
        "tumor?",
        "PCa-",
        "cap",
        "Negative",
    ],
)
def test_doubtful_names_are_not_guessed(name):
    assert parse_label(name) is None


def test_a_label_file_maps_names_colours_and_values_and_comes_first(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("Name;Color;Value;Label\nTumor;;;GP4\n;#00FF00;;Ignore\nHerd  A;;3;G3\n")
    meaning = read_label_map(path).meaning
    assert list(map(meaning, ["tumor", "#00ff00", "herd a", "3", "G5"])) == ["G4", "ignore", "G3", "G3", "G5"]


def test_a_label_file_lists_its_unknown_and_conflicting_labels(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("name,label\na,G3\nA,G4\nb,G9\n")
    with pytest.raises(FileError, match=r"(?s)line 3.*'A' has another label.*line 4.*'G9' is none of G3"):
        read_label_map(path)
    with pytest.raises(UsageError, match="'G9' is none of"):
        read_label_map({"b": "G9"})
