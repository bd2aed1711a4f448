"""A result as a notebook shows it."""

from glandmap.results.pages import render_page
from glandmap.results.result import SlideResult
from glandmap.results.slide_report import draw_overlay, listing

_LONGEST_PX = 900


def render_for_notebook(result: SlideResult) -> str:
    overlay = draw_overlay(result, _LONGEST_PX)
    return render_page(
        "results/templates/notebook.html", result=result, overlay=overlay, **listing(result, overlay)
    )
