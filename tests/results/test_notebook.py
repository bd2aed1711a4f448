import re

from tests.support.results import disc, painted_result
from tests.support.review import corrections_of, reject


def test_a_notebook_shows_the_overlay_and_a_row_for_each_lesion():
    result = painted_result([(3, disc(3, 3, 1)), (4, disc(9, 6, 0.5))])
    html = result._repr_html_()
    assert html.count('<img src="data:image/jpeg') == 1
    assert re.findall(r">(\d\+\d)</td>", html) == ["3+3", "4+4"]
    assert "reviewed" not in html
    assert "reviewed" in result.with_corrections(corrections_of(result, reject(result, 1)))._repr_html_()


def test_neither_its_style_nor_a_name_reaches_the_notebook():
    html = painted_result().model_copy(update={"name": "<script>"})._repr_html_()
    rules = html.partition("<style>")[2].partition("</style>")[0].strip().splitlines()
    assert all(rule.startswith(".glandmap ") for rule in rules)
    assert "<script>" not in html
