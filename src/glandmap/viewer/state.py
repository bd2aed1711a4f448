"""What the page is told about a slide. Lengths are in µm."""

from dataclasses import asdict
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from glandmap.labels import PATTERNS, Label
from glandmap.pathology import Marked
from glandmap.results.drawing import HEAT_COLOURS
from glandmap.results.pages import render_page
from glandmap.results.palette import HATCH_COLOURS, SUSPICIOUS_COLOUR, css, label_colour
from glandmap.results.slide_report import pin_um
from glandmap.viewer.decisions import GRADES, lesion_key
from glandmap.viewer.editor import Snapshot
from glandmap.viewer.maps import uncertain_places
from glandmap.viewer.pictures import COMPONENT_LEVELS, Pictures


def describe_mapping(snapshot: Snapshot, pictures: Pictures) -> dict[str, Any]:
    """Return what no edit can change."""
    result = snapshot.result
    rows, columns = result.probabilities.cover.shape
    return {
        "id": snapshot.mapping,
        "name": result.name,
        "width": result.frame.bounds.width,
        "height": result.frame.bounds.height,
        "mpp": result.mpp,
        "overviewMpp": result.overview_mpp,
        "levels": [asdict(level) for level in pictures.levels],
        "componentLevels": [asdict(level) for level in COMPONENT_LEVELS if pictures.levels],
        "grid": {"rows": rows, "columns": columns, "cell": result.probabilities.cell_um},
        "threshold": result.rules.threshold,
        "uncertain": uncertain_places(result.probabilities, result.rules.threshold),
        "heatColours": HEAT_COLOURS,
        "coverColours": {cover.value: colour for cover, colour in HATCH_COLOURS.items()},
        "patternColours": {0: label_colour(Label.CANCER)}
        | {pattern: label_colour(Label(f"G{pattern}")) for pattern in PATTERNS},
    }


def describe_review(snapshot: Snapshot) -> dict[str, Any]:
    """Return the lesions and the numbers as they stand."""
    result, edits = snapshot.result, snapshot.corrections.edits
    confirmed = _confirmed(snapshot)
    decided, checked = snapshot.painting.decided, snapshot.corrections.whole_slide
    return {
        "version": snapshot.version,
        "mapping": snapshot.mapping,
        "lesions": [_lesion(lesion, confirmed[lesion.number]) for lesion in result.lesions],
        "suspicious": [_suspicious(focus) for focus in result.suspicious],
        "decided": [_rings(polygon) for _, polygon in decided],
        "benign": [] if checked else [_rings(area) for label, area in decided if not label.is_cancer],
        "checked": checked,
        "undo": edits[-1].action if edits else None,
        "redo": snapshot.undone[-1].action if snapshot.undone else None,
        "panel": render_page(
            "viewer/templates/panel.html", result=result, confirmed=confirmed, grades=GRADES
        ),
    }


def _confirmed(snapshot: Snapshot) -> dict[int, bool]:
    """Return, for each lesion's number, whether none of it is left unjudged."""
    unjudged = shapely.STRtree([polygon.point_on_surface() for _, polygon in snapshot.painting.unjudged])
    return {
        lesion.number: not unjudged.query(lesion.whole_outline, "intersects").size
        for lesion in snapshot.result.lesions
    }


def _suspicious(focus: Marked) -> dict[str, Any]:
    parts = [{"colour": css(SUSPICIOUS_COLOUR), "rings": _rings(focus.whole_outline)}]
    return _lesion(focus, confirmed=False) | {
        "number": f"S{focus.number}",
        "suspicious": True,
        "parts": parts,
    }


def _lesion(lesion: Marked, confirmed: bool) -> dict[str, Any]:
    return {
        "key": lesion_key(lesion),
        "number": lesion.number,
        "confirmed": confirmed,
        "box": lesion.outline.bounds,
        "pin": pin_um(lesion),
        "inside": lesion.outline.point_on_surface().coords[0],
        "parts": [
            {"colour": css(label_colour(label)), "rings": _rings(part)}
            for label, part in lesion.all_parts.items()
        ],
    }


def _rings(geometry: BaseGeometry) -> list[list[float]]:
    """Return each ring as x, y, x, y and so on."""
    rings = shapely.get_rings(shapely.get_parts(geometry))
    return [np.round(shapely.get_coordinates(ring), 1).ravel().tolist() for ring in rings]
