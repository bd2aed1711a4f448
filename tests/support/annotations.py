"""Small annotation files in each tool's format."""

import json

from glandmap.geometry import PixelFrame

FRAME = PixelFrame(1000, 800, 0.5, 0.5)


def square(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


def region(corners, **attributes):
    written = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in corners)
    return f"<Region {written}><Vertices>{vertices}</Vertices></Region>"


def layer(*regions, name="", colour=65280, attribute=""):
    head = f'<Annotation Name="{name}" LineColor="{colour}"><Attributes>{attribute}</Attributes>'
    return f"{head}<Regions>{''.join(regions)}</Regions></Annotation>"


def imagescope(*layers):
    return f'<Annotations MicronsPerPixel="0.5">{"".join(layers)}</Annotations>'


def feature(name, *rings, **properties):
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]},
        "properties": {"classification": {"name": name}, **properties},
    }


def qupath(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def asap(corners, *, group="Tumor", kind="Polygon", groups=""):
    points = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(corners))
    return (
        f'<ASAP_Annotations><Annotations><Annotation Name="Annotation 0" Type="{kind}" PartOfGroup="{group}">'
        f"<Coordinates>{points}</Coordinates></Annotation></Annotations>"
        f"<AnnotationGroups>{groups}</AnnotationGroups></ASAP_Annotations>"
    )
