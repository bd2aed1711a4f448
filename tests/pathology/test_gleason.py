import pytest
from hypothesis import given
from hypothesis import strategies as st

from glandmap import gleason_score
from glandmap.errors import UsageError

mixtures = st.fixed_dictionaries(dict.fromkeys((3, 4, 5), st.integers(0, 100))).filter(
    lambda m: any(m.values())
)
specimens = st.sampled_from(["prostatectomy", "biopsy"])


@pytest.mark.parametrize(
    ("percent", "prostatectomy", "gups", "biopsy"),
    [
        ((3, 97, 0), "4+4", "4+4", "4+4"),
        ((97, 3, 0), "3+3, minor 4", "3+4", "3+4"),
        ((60, 37, 3), "3+4, minor 5", "3+4, minor 5", "3+5"),
        ((4, 93, 3), "4+4, minor 5", "4+5", "4+5"),
        ((93, 4, 3), "3+3, minor 5", "3+4, minor 5", "3+5"),
        ((60, 30, 10), "3+5", "3+5", "3+5"),
        ((30, 10, 60), "5+3", "5+3", "5+3"),
        ((50, 50, 0), "4+3", "4+3", "4+3"),
        ((95, 5, 0), "3+4", "3+4", "3+4"),
        ((0, 0, 100), "5+5", "5+5", "5+5"),
    ],
)
def test_consensus_examples(percent, prostatectomy, gups, biopsy):
    shares = dict(zip((3, 4, 5), percent, strict=True))
    assert str(gleason_score(shares, specimen="prostatectomy")) == prostatectomy
    assert str(gleason_score(shares, convention="gups")) == gups
    assert str(gleason_score(shares, specimen="biopsy")) == biopsy


@pytest.mark.parametrize(
    ("shares", "group"),
    [
        ({3: 1}, 1),
        ({3: 2, 4: 1}, 2),
        ({3: 1, 4: 2}, 3),
        ({4: 1}, 4),
        ({3: 2, 5: 1}, 4),
        ({4: 2, 5: 1}, 5),
        ({5: 1}, 5),
    ],
)
def test_grade_groups(shares, group):
    assert gleason_score(shares).grade_group == group


@given(mixtures, specimens, st.floats(1e-3, 1e6))
def test_the_unit_and_the_type_of_key_do_not_matter(shares, specimen, scale):
    scaled = {str(pattern): amount * scale for pattern, amount in shares.items()}
    assert gleason_score(scaled, specimen) == gleason_score(shares, specimen)


@given(mixtures, specimens)
def test_the_primary_is_the_commonest_and_the_worst_pattern_is_never_lost(shares, specimen):
    score = gleason_score(shares, specimen)
    assert shares[score.primary] == max(shares.values())
    assert max(p for p in shares if shares[p]) in (score.primary, score.secondary, score.minor)


@given(mixtures)
def test_a_biopsy_never_scores_below_a_prostatectomy(shares):
    assert gleason_score(shares, "biopsy").total >= gleason_score(shares).total


@pytest.mark.parametrize("shares", [{}, {3: 0}, {2: 10}, {3: -1, 4: 5}, {3: float("nan")}])
def test_impossible_mixtures_are_refused(shares):
    with pytest.raises(UsageError):
        gleason_score(shares)
