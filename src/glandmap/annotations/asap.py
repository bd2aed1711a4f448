"""ASAP XML: outlines that belong to groups, which may belong to other groups."""

from xml.etree.ElementTree import Element

from glandmap.annotations.drawing import Drawing, Mark, Space, stated
from glandmap.annotations.polygons import enclosed
from glandmap.annotations.xml import MAX_DEPTH, number, vertices

_NO_AREA = frozenset({"Dot", "PointSet", "Measurement"})


def read_asap(root: Element) -> Drawing:
    groups = {group.get("Name", ""): group for group in root.iterfind("AnnotationGroups/Group")}
    annotations = root.findall("Annotations/Annotation")
    marks = []
    for annotation in annotations:
        ordered = sorted(
            annotation.iterfind("Coordinates/*"), key=lambda point: number(point.get("Order", "0"))
        )
        # A spline is taken through its control points, as most software that reads this format does.
        area = enclosed(vertices([] if annotation.get("Type") in _NO_AREA else ordered))
        if not area.is_empty:
            title = annotation.get("Name", "")
            lineage = _lineage(annotation, groups)
            colour = groups.get(annotation.get("PartOfGroup", ""), annotation).get("Color")
            marks.append(Mark(area, lineage or stated(title) or ("unnamed",), title, stated(colour)))
    return Drawing("ASAP XML", marks, Space.WHOLE_PLANE, left_out=len(annotations) - len(marks))


def _lineage(annotation: Element, groups: dict[str, Element]) -> tuple[str, ...]:
    """Return the names of the annotation's group, of that group's group, and so on."""
    names = [annotation.get("PartOfGroup", "")]
    while names[-1] in groups and len(names) < MAX_DEPTH:  # the limit ends a loop of groups
        names.append(groups[names[-1]].get("PartOfGroup", ""))
    return stated(*names)
