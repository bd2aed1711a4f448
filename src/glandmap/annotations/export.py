"""Writing outlines for QuPath and ImageScope. Both count level-0 pixels."""

import html
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import shapely
from shapely import LinearRing, MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in, repaired
from glandmap.files import StrPath, write_file
from glandmap.geometry import PixelFrame, Scene

DECIMALS = 2  # of a pixel, as QuPath keeps them

_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Outline:
    """An area to export, in µm. `name` is its class, such as "G3+4"; `title` is its own, as "Lesion 1"."""

    name: str
    geometry: BaseGeometry
    colour: tuple[int, int, int] = (200, 0, 0)
    title: str = ""
    measurements: Mapping[str, float | None] = field(default_factory=dict)


def outline_writers(
    stem: str, outlines: Sequence[Outline], frame: PixelFrame, *, imagescope: bool = True
) -> dict[str, Callable[[Path], None]]:
    """Return each file's name and writer: `stem`.geojson and .xml, and a GeoJSON for each of several scenes.

    QuPath opens a scene as an image of its own. The first two files hold all outlines, and fit the largest.
    """
    writers: dict[str, Callable[[Path], None]] = {
        f"{stem}.geojson": partial(write_qupath, outlines=outlines, frame=frame)
    }
    if imagescope:
        writers[f"{stem}.xml"] = partial(write_imagescope, outlines=outlines, frame=frame)
    for scene in frame.scenes:
        own = _on_scene(outlines, scene)
        writers[f"{stem}.{scene.tag}.geojson"] = partial(write_qupath, outlines=own, frame=scene.frame)
    return writers


def _on_scene(outlines: Iterable[Outline], scene: Scene) -> list[Outline]:
    """Return the outlines' parts on a scene, counted from its corner."""
    bounds = scene.bounds
    box = shapely.box(bounds.left, bounds.top, bounds.left + bounds.width, bounds.top + bounds.height)
    return [
        replace(outline, geometry=translate(outline.geometry & box, -bounds.left, -bounds.top))
        for outline in outlines
        if box.intersects(outline.geometry)
    ]


def write_qupath(path: StrPath, outlines: Iterable[Outline], frame: PixelFrame) -> None:
    """Write GeoJSON for QuPath 0.4 and later: one annotation an outline."""
    placed = _in_pixels(outlines, frame, frame.qupath_corner_px)
    features = ",\n".join(_feature(outline, parts) for outline, parts in placed)
    write_file(path, f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n')


def write_imagescope(path: StrPath, outlines: Iterable[Outline], frame: PixelFrame) -> None:
    """Write ImageScope XML: a layer for each name and colour, with holes as negative regions."""
    layers: dict[tuple[str, tuple[int, int, int]], list[str]] = defaultdict(list)
    region_ids = count(1)
    for outline, parts in _in_pixels(outlines, frame):
        layers[outline.name, outline.colour] += (
            _region(next(region_ids), ring, outline.title, frame.mpp, is_hole=index > 0)
            for part in parts
            for index, ring in enumerate(shapely.get_rings(part))
        )
    lines = [f'<Annotations MicronsPerPixel="{frame.mpp:.6f}">']
    for number, ((name, (red, green, blue)), regions) in enumerate(layers.items(), 1):
        lines += [
            f'<Annotation Id="{number}" Name="{_escaped(name)}" ReadOnly="0" Type="4" Visible="1" '
            f'LineColor="{int(red) | int(green) << 8 | int(blue) << 16}"><Attributes/><Regions>',
            *regions,
            "</Regions><Plots/></Annotation>",
        ]
    write_file(path, "\n".join([*lines, "</Annotations>\n"]))


def _in_pixels(
    outlines: Iterable[Outline], frame: PixelFrame, corner_px: tuple[int, int] = (0, 0)
) -> Iterator[tuple[Outline, list[Polygon]]]:
    """Yield the outlines that have an area, with their parts rounded and still valid."""
    mpp = frame.mpp_x, frame.mpp_y
    for outline in outlines:
        rounded = shapely.transform(outline.geometry, lambda xy: (xy / mpp - corner_px).round(DECIMALS))
        if not (isinstance(rounded, Polygon | MultiPolygon) and rounded.is_valid):
            # Plain rounding made edges cross. Snap rounding never does, but is many times slower.
            exact = shapely.transform(
                MultiPolygon(polygons_in(outline.geometry)), lambda xy: xy / mpp - corner_px
            )
            rounded = shapely.set_precision(repaired(exact), 10**-DECIMALS)
        if parts := polygons_in(rounded):
            yield outline, parts


def _feature(outline: Outline, parts: list[Polygon]) -> str:
    properties = {
        "objectType": "annotation",
        **({"name": outline.title} if outline.title else {}),
        "classification": {"name": outline.name, "color": [int(level) for level in outline.colour]},
        "measurements": {
            name: float(value)
            for name, value in outline.measurements.items()
            if value is not None and math.isfinite(value)
        },
    }
    geometry = shapely.to_geojson(parts[0] if len(parts) == 1 else MultiPolygon(parts))
    return f'{{"type": "Feature", "properties": {json.dumps(properties)}, "geometry": {geometry}}}'


def _region(number: int, ring: LinearRing, title: str, mpp: float, *, is_hole: bool) -> str:
    length, area = ring.length, Polygon(ring).area
    points = shapely.get_coordinates(ring)
    vertices = (
        f'<Vertex X="%.{DECIMALS}f" Y="%.{DECIMALS}f"/>\n' * len(points) % tuple(points.ravel().tolist())
    )
    return (
        f'<Region Id="{number}" DisplayId="{number}" Type="0" Text="{_escaped(title)}" '
        f'NegativeROA="{is_hole:d}" Analyze="1" Length="{length:.1f}" Area="{area:.1f}" '
        f'LengthMicrons="{length * mpp:.1f}" AreaMicrons="{area * mpp**2:.1f}">'
        f"<Attributes/><Vertices>\n{vertices}</Vertices></Region>"
    )


def _escaped(text: str) -> str:
    return html.escape(_NOT_XML.sub(" ", text))
