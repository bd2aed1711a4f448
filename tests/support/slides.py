"""Small synthetic slides, in the formats that scanners and converters write."""

import cv2
import numpy as np
import tifffile

from glandmap.slides import open_slide

GLASS = (242, 241, 243)
EOSIN = (226, 150, 196)
HAEMATOXYLIN = (96, 62, 150)
TILE_PX = 256


def stained(rows, columns, *, seed=0, stroma=EOSIN, nuclei=HAEMATOXYLIN):
    """Return a field of sharp, H&E-coloured texture with no glass in it."""
    noise = np.random.default_rng(seed).standard_normal((rows, columns), np.float32)
    share = np.clip(cv2.GaussianBlur(noise, (0, 0), 1) * 2, 0, 1)[..., None]
    return np.rint(share * np.float32(nuclei) + (1 - share) * np.float32(stroma)).astype(np.uint8)


def section(rows=600, columns=800, *, glass=GLASS, **colours):
    """Return glass with a rectangle of tissue over the middle half of each side: a quarter of the area."""
    rgb = np.full((rows, columns, 3), glass, np.uint8)
    inside = rgb[rows // 4 : rows // 4 + rows // 2, columns // 4 : columns // 4 + columns // 2]
    inside[:] = stained(*inside.shape[:2], **colours)
    return rgb


def reduced(rgb, factor):
    """Return the mean of each whole block of `factor` × `factor` pixels."""
    rows, columns = rgb.shape[0] // factor, rgb.shape[1] // factor
    return cv2.resize(rgb[: rows * factor, : columns * factor], (columns, rows), interpolation=cv2.INTER_AREA)


def whole(path, mpp=0.5):
    """Return all of a sound slide, taken to have pixels of 0.5 µm, at `mpp`."""
    with open_slide(path, mpp=0.5) as slide:
        pixels = slide.read(slide.frame.bounds, mpp)
    assert pixels.unreadable is None
    return pixels.rgb


def write_scenes(path, *pictures):
    """Write (pixels, mpp) or (pixels, mpp, name) as the images of an OME-TIFF, or as a plain TIFF's pages."""
    with tifffile.TiffWriter(path) as tiff:
        for pixels, mpp, *name in pictures:
            if path.name.endswith(".ome.tif"):
                scale = {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {}
                options = {"metadata": scale | ({"Name": name[0]} if name else {})}
            else:
                scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"} if mpp else {}
                options = {"metadata": None, "description": "".join(name), **scale}
            tiff.write(pixels, tile=(128, 128), compression="zlib", **options)
    return path


def write_tiff(path, rgb, mpp=0.5, *, factors=(1, 4), tile=(TILE_PX, TILE_PX), **options):
    """Write a generic pyramid, by default without loss. `mpp` may be None, or a pair for x and y."""
    opening = {name: options.pop(name, False) for name in ("bigtiff", "append")}
    with tifffile.TiffWriter(path, **opening) as tiff:
        for factor in factors:
            scale = {}
            if mpp is not None:
                per_cm = tuple(1e4 / (np.broadcast_to(mpp, 2) * factor))
                scale = {"resolution": per_cm, "resolutionunit": "CENTIMETER"}
            tiff.write(
                reduced(rgb, factor),
                tile=tile,
                subfiletype=int(factor > 1),
                metadata=None,
                **scale,
                **options,
            )
    return path


def write_svs(path, rgb, mpp=0.5, *, factors=(1, 4), compression="jpeg", note="", **options):
    """Write an Aperio slide with a thumbnail, and a black label of the same proportions."""
    header = f"Aperio Image Library v11.0.0\n{rgb.shape[1]}x{rgb.shape[0]}|AppMag = 20"
    description = header + (f"|MPP = {mpp}" if mpp else "") + (f"|{note}" if note else "")
    with tifffile.TiffWriter(path) as tiff:
        for factor in factors:
            tiff.write(
                reduced(rgb, factor),
                tile=(TILE_PX, TILE_PX),
                compression=compression,
                description=description,
                metadata=None,
                **options,
            )
            if factor == 1:
                tiff.write(reduced(rgb, 8), description=description, metadata=None)
        label = np.zeros_like(reduced(rgb, 6))
        tiff.write(label, subfiletype=1, description="Aperio Image Library v11.0.0\nlabel", metadata=None)
    return path


def tile_extent(path, index, *, page=0):
    """Return the offset and length of one tile or strip of a TIFF."""
    with tifffile.TiffFile(path) as tiff:
        return tiff.pages[page].dataoffsets[index], tiff.pages[page].databytecounts[index]


def damage_tile(path, index, *, page=0, keep_bytes=0):
    """Overwrite one tile of a TIFF with zeros, after its first `keep_bytes`."""
    offset, length = tile_extent(path, index, page=page)
    with path.open("r+b") as file:
        file.seek(offset + keep_bytes)
        file.write(bytes(length - keep_bytes))
    return path


def drop_tile(path, index, *, page=0):
    """Mark one tile of a TIFF as never scanned."""
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tag = tiff.pages[page].tags["TileByteCounts"]
        tag.overwrite([0 if each == index else size for each, size in enumerate(tag.value)])
    return path


def write_scn(path, rgb, mpp=0.5, *, origin_px=(1000, 600), others=()):
    """Write a Leica slide, whose scanned box lies at `origin_px` in a larger plane. OpenSlide reads it.

    `others` holds the pixels and the origin of each further region.
    """
    regions = [(pixels, origin, pixels.shape[1::-1]) for pixels, origin in [(rgb, origin_px), *others]]
    width, height = np.max([2 * np.array(origin) + size for _, origin, size in regions], axis=0)
    if others:
        # OpenSlide wants a photograph of the whole glass beside several regions.
        regions.append((np.zeros((64, 64, 3), np.uint8), (0, 0), (width, height)))
    nm = round(mpp * 1000)
    images = "".join(
        f"""<image><pixels sizeX="{columns}" sizeY="{rows}">
<dimension sizeX="{columns}" sizeY="{rows}" r="0" ifd="{2 * index}"/>
<dimension sizeX="{columns // 4}" sizeY="{rows // 4}" r="1" ifd="{2 * index + 1}"/></pixels>
<view sizeX="{across * nm}" sizeY="{down * nm}" offsetX="{left * nm}" offsetY="{top * nm}"/>
<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
<illuminationSettings><illuminationSource>brightfield</illuminationSource></illuminationSettings>
</scanSettings></image>"""
        for index, (pixels, (left, top), (across, down)) in enumerate(regions)
        for rows, columns in [pixels.shape[:2]]
    )
    description = f"""<?xml version="1.0"?>
<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
<collection sizeX="{width * nm}" sizeY="{height * nm}">{images}</collection></scn>"""
    for index, (pixels, *_) in enumerate(regions):
        write_tiff(path, pixels, mpp, compression="zlib", description=description, append=index > 0)
    return path
