"""Sorting a TIFF's pictures into scenes, their reduced copies, and labels, photographs and masks."""

from collections.abc import Sequence

from tifffile import TiffFile

from glandmap.errors import UnusableError
from glandmap.notices import Notice
from glandmap.slides.formats.source import Scan
from glandmap.slides.formats.tiff_levels import tiff_levels
from glandmap.slides.formats.tiff_pictures import Picture, tiff_pictures
from glandmap.slides.formats.tiff_pieces import TiffBytes
from glandmap.slides.formats.tiff_scale import tiff_pixel_size
from glandmap.slides.scale import PixelSize

# A picture this much coarser than the slide, and too coarse to map, is some kind of overview.
_OVERVIEW_FACTOR, _FINEST_OVERVIEW_MPP = 2, 2.2
# At this scale it is surely a photograph of the whole glass.
_FINEST_PHOTOGRAPH_MPP = 8
# A copy follows its original closely, so only the last few scenes before it are compared with it.
_COMPARED = 4


def tiff_scans(tiff: TiffFile, file: TiffBytes) -> tuple[list[Scan], list[Notice]]:
    """Return the scenes, the largest first, and a notice if a picture that may be one is left out."""
    pictures = tiff_pictures(tiff, file)
    main, *others = _without_copies(tiff, pictures)
    main_size = tiff_pixel_size(tiff, main.page)
    found = {main: (tiff_levels(file, main.pyramid()), main_size)}
    left_out = []
    for picture in others:
        size = tiff_pixel_size(tiff, picture.page)
        try:
            if _is_scene(size, main_size, is_laid_out_alike=picture.page.is_tiled == main.page.is_tiled):
                found[picture] = tiff_levels(file, picture.pyramid()), size if main_size else None
        except UnusableError as error:
            left_out.append(f"one of {picture.page.imagewidth:,} × {picture.page.imagelength:,} px {error}")
    numbers = {picture: number for number, picture in enumerate(filter(found.__contains__, pictures), 1)}
    scans = [Scan(levels, size, numbers[picture]) for picture, (levels, size) in found.items()]
    return scans, [_left_out_notice(left_out)] if left_out else []


def _without_copies(tiff: TiffFile, pictures: Sequence[Picture]) -> list[Picture]:
    """Return the pictures that may be scenes, the largest first, each joined with its reduced copies."""
    by_size = sorted(pictures, key=lambda picture: -picture.area_px)
    main, *others = [picture for picture in by_size if not picture.is_named_aside] or by_size[:1]
    # These formats hold one scene, and do not mark its levels.
    has_one_scene = tiff.is_svs or tiff.is_qpi
    order = {picture: index for index, picture in enumerate(pictures)}
    scenes = [main]
    for picture in (picture for picture in others if picture.has_colours_of(main)):
        alike = [scene for scene in scenes if picture.has_shape_of(scene)]
        is_marked = picture.page.is_reduced and not main.page.is_reduced
        if has_one_scene or (is_marked and len(alike) < 2):
            owner = next(iter(alike), None)
        else:
            near = sorted(alike, key=lambda scene: (order[picture] - order[scene]) % len(order))[:_COMPARED]
            owner = next((scene for scene in near if _is_copy(tiff, picture, scene)), None)
        if owner and (picture.page.is_tiled or picture.page.is_reduced or not has_one_scene):
            owner.copies.append(picture)
        elif not (owner or has_one_scene or is_marked):
            scenes.append(picture)
    return scenes


def _is_copy(tiff: TiffFile, picture: Picture, scene: Picture) -> bool:
    # OME-TIFF keeps focal planes inside an image, so two images of one size are two scenes.
    if tiff.is_ome and picture.area_px == scene.area_px:
        return False
    try:
        return picture.shows_the_same_as(scene)
    except UnusableError:
        return False


def _is_scene(size: PixelSize | None, main: PixelSize | None, *, is_laid_out_alike: bool) -> bool:
    """Judge a picture that has no telling name. Where it cannot be known, raise the reason."""
    if size and main:
        mpp = max(size.x, size.y)
        if mpp <= max(_FINEST_OVERVIEW_MPP, _OVERVIEW_FACTOR * max(main.x, main.y)):
            return True
        if mpp < _FINEST_PHOTOGRAPH_MPP:
            raise UnusableError(f"is too coarse, at {mpp:.3g} µm/px")
        return False
    if main or not is_laid_out_alike:
        raise UnusableError("states no pixel size, and may be a label")
    return True


def _left_out_notice(causes: Sequence[str]) -> Notice:
    count = "a picture that was" if len(causes) == 1 else f"{len(causes):,} pictures that were"
    return Notice(
        code="picture_left_out",
        message=f"The file also holds {count} not mapped: {causes[0]}. "
        "If it shows tissue, save it as a slide of its own.",
    )
