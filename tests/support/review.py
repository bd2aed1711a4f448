"""Reviews for tests: edits made directly, and a plain client of the viewer."""

import json
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import shapely

from glandmap.labels import Label
from glandmap.results.corrections import Action, Corrections, Edit
from tests.support.results import disc, painted_result
from tests.support.slides import stained, write_svs

SIZE_MM = (2.4, 1.6)
MPP = 2.0


def box(left_mm, top_mm, right_mm, bottom_mm):
    return shapely.box(*(1000 * mm for mm in (left_mm, top_mm, right_mm, bottom_mm)))


def accept(result, number):
    return Edit.of(Action.ACCEPT, result.lesions[number - 1].parts, result.frame)


def reject(result, number):
    return Edit.of(Action.REJECT, {Label.BENIGN: result.lesions[number - 1].outline}, result.frame)


def draw(result, label, area):
    return Edit.of(Action.DRAW, {label: area}, result.frame)


def cut(result, area):
    return Edit.of(Action.CUT, {Label.BENIGN: area}, result.frame)


def corrections_of(result, *edits):
    return Corrections(result.source.fingerprint, edits)


def small_slide(path, *, seed=0):
    """Write a slide that is tissue from edge to edge, with a label photograph."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_svs(path, stained(*(round(1000 * mm / MPP) for mm in SIZE_MM[::-1]), seed=seed), MPP)


def two_lesions(slide, *, radius_mm=0.4):
    """Return a result of `small_slide`: lesion 1 is pattern 3 on the left, and lesion 2 pattern 4."""
    tumours = [(3, disc(0.6, 0.8, radius_mm)), (4, disc(1.9, 0.5, 0.25))]
    return painted_result(tumours, size_mm=SIZE_MM, mpp=MPP, slide=slide, join_mm=0.1)


class Tab:
    """Talks to a viewer as its page does."""

    def __init__(self, url, slide="a"):
        address = urlsplit(url)
        self.port, self.token, self.slide = address.port, address.query.removeprefix("token="), slide
        self.review = None

    def send(self, path, body=None, headers=None):
        """Return the response, with its content as `.body`."""
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def ask(self, route, body=None, headers=None, **query):
        return self.send(f"/{self.token}/{route}?{urlencode({'slide': self.slide} | query)}", body, headers)

    def look(self):
        self.review = json.loads(self.ask("review").body)
        return self.review

    def edit(self, action, *, lesion=None, area=None, **more):
        """Act on what this tab saw last, and return the status."""
        decision = {"action": action, "seen": (self.review or self.look())["version"], **more}
        if lesion:
            decision["lesion"] = self.review["lesions"][lesion - 1]["key"]
        if area:
            decision["ring_um"] = list(area.exterior.coords)
        response = self.ask("edit", json.dumps(decision))
        if response.status == 200:
            self.review = json.loads(response.body)
        return response.status
