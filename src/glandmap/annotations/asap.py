"""ASAP XML: outlines that belong to groups, which may belong to other groups."""

from xml.etree.ElementTree import Element

from shapely import MultiPoint

from glandmap.annotations.drawing import Drawing, Mark, Space, areas_and_open_marks, stated
from glandmap.annotations.polygons import outlined
from glandmap.annotations.xml import MAX_DEPTH, number, vertices

_POINTS = frozenset({"Dot", "PointSet"})


def read_asap(root: Element) -> Drawing:
    groups = {group.get("Name", ""): group for group in root.iterfind("AnnotationGroups/Group")}
    annotations = root.findall("Annotations/Annotation")
    marks = []
    for annotation in annotations:
        ordered = sorted(
            annotation.iterfind("Coordinates/*"), key=lambda point: number(point.get("Order", "0"))
        )
        # A spline is taken through its control points, as most software that reads this format does.
        corners, kind = vertices(ordered), annotation.get("Type")
        if kind != "Measurement":
            drawn = MultiPoint(corners) if kind in _POINTS else outlined(corners)
            title = annotation.get("Name", "")
            lineage = _lineage(annotation, groups)
            colour = groups.get(annotation.get("PartOfGroup", ""), annotation).get("Color")
            marks.append(Mark(drawn, lineage or stated(title) or ("unnamed",), title, stated(colour)))
    areas, open_marks = areas_and_open_marks(marks)
    return Drawing("ASAP XML", areas, Space.WHOLE_PLANE, len(annotations) - len(areas), open_marks=open_marks)


def _lineage(annotation: Element, groups: dict[str, Element]) -> tuple[str, ...]:
    """Return the names of the annotation's group, of that group's group, and so on."""
    names = [annotation.get("PartOfGroup", "")]
    while names[-1] in groups and len(names) < MAX_DEPTH:  # the limit ends a loop of groups
        names.append(groups[names[-1]].get("PartOfGroup", ""))
    return stated(*names)
