import json

import pytest

from glandmap.demo import specimen


def test_the_demo_reports_the_tumours_that_it_drew(cli, tmp_path):
    run = cli("demo", "-o", tmp_path)
    assert run.status == 0
    assert "synthetic" in run.out
    assert "Synthetic" in (tmp_path / "report.html").read_text()
    case = json.loads((tmp_path / "case.json").read_text())
    drawn_um2 = sum(
        shape.area
        for index in range(specimen.SECTION_COUNT)
        for kind, shape in specimen.layout(index)
        if kind == specimen.PATTERN_3
    )
    assert case["tumour_cc"] == pytest.approx(drawn_um2 * specimen.SPACING_MM / 1e9, rel=0.15)
    assert [lesion["grade_group"] for lesion in case["lesions"]] == [2, 1]
