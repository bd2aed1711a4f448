"""What the server answers. A request names a slide from the library's list, and never a path."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath

from pydantic import ValidationError

from glandmap.errors import GlandmapError, UsageError
from glandmap.results.pages import render_page
from glandmap.results.slide_report import render_report
from glandmap.viewer.decisions import GRADES, ConflictError, Decision
from glandmap.viewer.library import Library, OpenSlide, UnknownSlideError
from glandmap.viewer.maps import map_planes
from glandmap.viewer.state import describe_mapping, describe_review

_STATIC_KINDS = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}
_STATUSES = {
    UsageError: HTTPStatus.BAD_REQUEST,
    UnknownSlideError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
}


@dataclass(frozen=True)
class Request:
    method: str
    route: str
    query: dict[str, str]
    body: bytes
    root: str  # the start of the address of every route


@dataclass(frozen=True)
class Reply:
    body: bytes = b""
    kind: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: HTTPStatus, message: str) -> Reply:
    return Reply(message.encode(errors="replace"), status=status)


def answer(library: Library, request: Request) -> Reply:
    try:
        match request.method, request.route.split("/"):
            case "GET", [""]:
                return _page("viewer.html", root=request.root, folder=library.folder.name, grades=GRADES)
            case "GET", ["slides"]:
                return _page("slides.html", entries=library.entries())
            case "GET", ["static", name]:
                return _static(name)
            case method, [name] if (method, name) in _SLIDE_ROUTES:
                return _SLIDE_ROUTES[method, name](library.open(request.query.get("slide", "")), request)
    except GlandmapError as error:
        return refusal(_STATUSES.get(type(error), HTTPStatus.UNPROCESSABLE_ENTITY), str(error))
    return refusal(HTTPStatus.NOT_FOUND, "There is no such page.")


def _page(template: str, **values: object) -> Reply:
    return _html(render_page(f"viewer/templates/{template}", **values))


def _html(text: str) -> Reply:
    return Reply(text.encode(errors="replace"), "text/html; charset=utf-8")


def _json(values: object) -> Reply:
    return Reply(json.dumps(values, separators=(",", ":")).encode(), "application/json")


def _static(name: str) -> Reply:
    for file in (files("glandmap.viewer") / "static").iterdir():
        if file.name == name:
            return Reply(file.read_bytes(), _STATIC_KINDS[PurePath(name).suffix])
    return refusal(HTTPStatus.NOT_FOUND, "There is no such file.")


def _mapping(slide: OpenSlide, _: Request) -> Reply:
    return _json(
        describe_mapping(slide.editor.current(), slide.pictures(look_again=True)) | {"notice": slide.notice}
    )


def _review(slide: OpenSlide, request: Request) -> Reply:
    """The page asks every second or so, to follow other tabs."""
    snapshot = slide.editor.current()
    changes = {} if request.query.get("seen") == snapshot.version else describe_review(snapshot)
    return _json(changes | {"saving": slide.saving})


def _edit(slide: OpenSlide, request: Request) -> Reply:
    try:
        decision = Decision.model_validate_json(request.body)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(
            f"That edit cannot be used ({'.'.join(map(str, fault['loc']))}: {fault['msg']})."
        ) from error
    return _json(describe_review(slide.edit(decision)) | {"saving": slide.saving})


def _tile_place(request: Request) -> tuple[int, int, int]:
    try:
        return int(request.query["level"]), int(request.query["row"]), int(request.query["column"])
    except (KeyError, ValueError) as error:
        raise UsageError("A tile needs a level, a row and a column.") from error


_SLIDE_ROUTES: dict[tuple[str, str], Callable[[OpenSlide, Request], Reply]] = {
    ("GET", "mapping"): _mapping,
    ("GET", "review"): _review,
    ("POST", "edit"): _edit,
    ("GET", "overview"): lambda slide, _: Reply(slide.pictures().overview(), "image/jpeg"),
    ("GET", "tile"): lambda slide, request: Reply(slide.pictures().tile(*_tile_place(request)), "image/jpeg"),
    ("GET", "components"): lambda slide, request: Reply(
        slide.pictures().component_tile(*_tile_place(request)), "image/png"
    ),
    ("GET", "map"): lambda slide, _: Reply(
        map_planes(slide.editor.current().result.probabilities), "application/octet-stream"
    ),
    ("GET", "report"): lambda slide, _: _html(render_report(slide.editor.current().result)),
}
