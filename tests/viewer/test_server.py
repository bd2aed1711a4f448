import json
from dataclasses import replace
from urllib.parse import urlsplit

import cv2
import numpy as np
import openslide
import pytest
import simplejpeg

from glandmap import load_result
from glandmap.components import COLOURS, component_regions
from glandmap.errors import UsageError
from glandmap.slides import find_tissue
from glandmap.viewer import Viewer
from glandmap.viewer.maps import map_planes, uncertain_places
from tests.support.results import disc, painted_result
from tests.support.review import Tab, small_slide, two_lesions


def test_it_listens_on_loopback_alone(viewer):
    assert viewer._server.socket.getsockname()[0] == "127.0.0.1"


def test_nothing_is_served_without_the_token(tab):
    assert tab.send(f"/?token={tab.token}").status == 200
    for path in ["/", "/?token=", "/?token=%C3%A9", "/slides", "/wrong/review?slide=a", "/static/main.js"]:
        assert tab.send(path).status == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "localhost.example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_another_host_or_origin_can_neither_read_nor_edit(tab, folder, headers):
    check = json.dumps({"action": "check", "seen": tab.look()["version"]})
    assert tab.ask("review", headers=headers).status == 403
    assert tab.ask("edit", check, headers).status == 403
    assert not load_result(folder / "a").reviewed


def test_a_tunnel_may_use_another_port(tab):
    assert tab.ask("review", headers={"Host": "localhost:9", "Origin": "http://localhost:9"}).status == 200


def test_the_address_for_starting_a_browser_works_once(viewer, tab):
    path = f"/?{urlsplit(viewer.single_use_url()).query}"
    assert tab.token not in path
    assert tab.send(path).getheader("Location") == f"/?token={tab.token}"
    assert tab.send(path).status == 403


def test_only_listed_slides_and_the_pages_own_files_are_served(tab, mapped):
    for slide in ["", "..", "../out/a", "a/result.json", str(mapped / "a")]:
        assert tab.ask("overview", slide=slide).status == 404
    for route in ["static/../server.py", "static/..%2Fserver.py", "static", "a/result.json", "label"]:
        assert tab.ask(route).status == 404


def test_a_huge_request_is_refused_unread(tab):
    assert tab.ask("edit", b"", {"Content-Length": "999999999"}).status == 413


def test_a_port_in_use_is_named(folder, tab):
    with pytest.raises(UsageError, match=f"port {tab.port} cannot be used"):
        Viewer(folder, port=tab.port)


@pytest.mark.parametrize(("level", "row", "column"), [(0, 0, 0), (0, 1, 2), (2, 0, 0)])
def test_tiles_show_what_openslide_reads(tab, mapped, level, row, column):
    tile = simplejpeg.decode_jpeg(tab.ask("tile", level=level, row=row, column=column).body)
    with openslide.OpenSlide(mapped.parent / "a.svs") as slide:
        stored = level // 2
        whole = np.asarray(slide.read_region((0, 0), stored, slide.level_dimensions[stored]))[..., :3]
    expected = whole[512 * row : 512 * (row + 1), 512 * column : 512 * (column + 1)]
    assert tile.shape == expected.shape
    # JPEG costs about 4 levels on this texture, and a shift of one pixel over 10.
    assert np.abs(tile.astype(int) - expected).mean() < 5


@pytest.mark.parametrize("place", [(-1, 0, 0), (9, 0, 0), (0, 2, 0), (0, 0, -1), (0, "x", 0)])
def test_there_is_no_tile_off_the_pyramid(tab, place):
    assert tab.ask("tile", **dict(zip(("level", "row", "column"), place, strict=True))).status == 400


def test_component_tiles_are_the_maps_that_features_are_measured_on(tab, folder):
    png = tab.ask("components", level=1, row=0, column=1).body
    with load_result(folder / "a").source.open() as slide:
        _, region, *_ = component_regions(slide, find_tissue(slide))
    assert (
        cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1] == COLOURS[region.levels]
    ).all()


def test_the_map_tells_unscored_cells_from_benign_ones():
    result = painted_result([(5, disc(1, 1, 0.3))], tissue=disc(1, 1, 0.8), size_mm=(2, 2))
    cancer, pattern, _ = np.frombuffer(map_planes(result.probabilities), np.uint8).reshape(3, 63, 63)
    assert (cancer[31, 31], pattern[31, 31], cancer[31, 12], cancer[0, 0]) == (254, 5, 0, 255)


def test_a_doubtful_field_comes_before_a_less_doubtful_one_and_a_sharp_edge():
    probabilities = painted_result([(3, disc(2, 2, 1))]).probabilities
    cancer = probabilities.cancer.copy()
    cancer[200:221, 300:321], cancer[50:71, 300:321] = 0.5, 0.25
    places = uncertain_places(replace(probabilities, cancer=cancer), 0.5)
    assert places[:2] == [(310.5 * 32, 210.5 * 32), (310.5 * 32, 60.5 * 32)]


def test_a_moved_slide_gets_a_message_and_can_be_found_under_a_new_name(tmp_path):
    two_lesions(small_slide(tmp_path / "a.svs")).save(tmp_path / "out" / "a")
    small_slide(tmp_path / "archive" / "a.svs", seed=1)
    (tmp_path / "a.svs").rename(tmp_path / "archive" / "renamed.svs")
    with Viewer(tmp_path / "out") as viewer:
        tab = Tab(viewer.url)
        assert "--slides FOLDER" in json.loads(tab.ask("mapping").body)["notice"]
        assert (tab.ask("overview").status, tab.edit("reject", lesion=1)) == (200, 200)
    with Viewer(tmp_path / "out", slides=tmp_path / "archive") as viewer:
        assert Tab(viewer.url).ask("tile", level=0, row=0, column=0).status == 200
    result = load_result(tmp_path / "out" / "a")
    assert (result.source.path.name, result.reviewed) == ("renamed.svs", True)


def test_a_damaged_result_does_not_hide_the_others(folder):
    (folder / "a" / "result.json").write_text("{")
    with Viewer(folder) as viewer:
        tab = Tab(viewer.url)
        assert b"cannot be read" in tab.ask("slides").body
        assert b"result.json: is not a glandmap result" in tab.ask("review").body
        assert tab.ask("review", slide="b").status == 200
