"""Self-contained HTML pages in one style. Text from users stays text."""

import base64
import io
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

import cv2
import jinja2
import numpy as np
from numpy.typing import NDArray

from glandmap.results.numbers import counted, format_amount, format_fixed, format_percent
from glandmap.results.palette import SUSPICIOUS_COLOUR, css, label_colour, label_name
from glandmap.results.wording import suspicious_foci

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render_page(template: str, /, **values: object) -> str:
    """Fill a template, named by its path in the package: "results/templates/slide.html".

    A page extends "results/templates/base.html" and fills its blocks `title`, `style` and `body`.
    """
    return _environment().get_template(template).render(**values)


def encode_image(rgb: NDArray[np.uint8], kind: str = "jpeg") -> bytes:
    """Return a picture as a "jpeg" or "png" file."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 85] if kind == "jpeg" else []
    return cv2.imencode(f".{kind}", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def image_uri(rgb: NDArray[np.uint8], kind: str = "jpeg") -> str:
    """Return a picture as the `src` of an <img>. Templates have it as the filter `image`."""
    return _data_uri(encode_image(rgb, kind), kind)


def figure_uri(figure: "Figure") -> str:
    """Return a matplotlib figure as the `src` of an <img>. Templates have it as the filter `figure`."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150, bbox_inches="tight")
    return _data_uri(buffer.getvalue(), "png")


def _data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("glandmap", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "image": image_uri,
        "figure": figure_uri,
        "fixed": format_fixed,
        "counted": counted,
        "amount": format_amount,
        "percent": format_percent,
        "label_colour": label_colour,
        "label_name": label_name,
        "suspicious_foci": suspicious_foci,
        "css": css,
    }
    environment.globals |= {"version": version("glandmap"), "suspicious_colour": css(SUSPICIOUS_COLOUR)}
    return environment
