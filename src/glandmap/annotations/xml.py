"""What the XML formats share: parsing that hostile files cannot abuse, and numbers in any locale."""

import io
from collections.abc import Iterable
from xml.etree.ElementTree import Element, ParseError, iterparse

import defusedxml.ElementTree
import numpy as np

from glandmap.annotations.polygons import Points, points
from glandmap.errors import UnusableError

MAX_DEPTH = 64


def parse_xml(content: bytes) -> Element:
    """Return the root, with namespaces taken off the tags."""
    depth = 0
    try:
        # Entities can be declared only before the root, so the slow, guarded parser stops there.
        next(defusedxml.ElementTree.iterparse(io.BytesIO(content), ("start",), forbid_dtd=True))
        for event, element in iterparse(io.BytesIO(content), ("start", "end")):
            if event == "end":
                depth -= 1
            elif (depth := depth + 1) > MAX_DEPTH:
                raise UnusableError(f"is nested more than {MAX_DEPTH} levels deep")
            elif "}" in element.tag:
                element.tag = element.tag.rpartition("}")[2]
    except defusedxml.DefusedXmlException as error:
        raise UnusableError("declares a DOCTYPE or entities, which no annotation tool writes") from error
    except (ParseError, LookupError) as error:
        raise UnusableError(f"is broken or cut-off XML ({error})") from error
    return element


def number(text: str | None) -> float:
    """Read a number. Tools on a computer set to another language write a decimal comma."""
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        raise UnusableError(f"has {(text or '')[:40]!r} where a number belongs") from None


def vertices(elements: Iterable[Element]) -> Points:
    numbers = [number(element.get(axis)) for element in elements for axis in "XY"]
    return points(np.reshape(numbers, (-1, 2)))
