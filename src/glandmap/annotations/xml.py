"""What the XML formats share: parsing that hostile files cannot abuse, and numbers in any locale."""

import io
from collections.abc import Iterable
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from glandmap.annotations.polygons import Points, points
from glandmap.errors import UnusableError

MAX_DEPTH = 64


def parse_xml(content: bytes) -> Element:
    """Return the root, with namespaces taken off the tags."""
    depth = 0
    try:
        for event, element in iterparse(io.BytesIO(content), ("start", "end"), forbid_dtd=True):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise UnusableError(f"is nested more than {MAX_DEPTH} levels deep")
            element.tag = element.tag.rpartition("}")[2]
    except DefusedXmlException as error:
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
    return points([(number(element.get("X")), number(element.get("Y"))) for element in elements])
