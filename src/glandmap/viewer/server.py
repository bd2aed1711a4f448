"""The HTTP server. It answers only this machine, and only a browser that has its printed address."""

import secrets
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from glandmap.errors import UsageError
from glandmap.files import StrPath
from glandmap.viewer.library import Library
from glandmap.viewer.moved import find_moved_slides
from glandmap.viewer.routes import Reply, Request, answer, refusal

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 2_000_000

_HEADERS = {
    # Pictures of patients' tissue stay out of the browser's disk cache.
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Viewer:
    """Serves the results under `folder` at `url` inside a `with` block, and saves their reports as it ends.

    `slides` is a folder in which to look for slides that have moved. Port 0 is any free one.
    """

    def __init__(self, folder: StrPath, *, port: int = 0, slides: StrPath | None = None) -> None:
        self.library = Library(Path(folder))
        self.found_again = [] if slides is None else find_moved_slides(self.library, Path(slides))
        try:
            self._server = _Server(port, self.library)
        except OSError as error:
            raise UsageError(f"port {port} cannot be used ({error.strerror}); choose another") from error
        self.url = self._address(self._server.token)

    def single_use_url(self) -> str:
        """Return an address to start a browser with. Other users of a machine can read its command lines."""
        ticket = secrets.token_urlsafe(24)
        self._server.tickets.append(ticket)
        return self._address(ticket)

    def __enter__(self) -> Self:
        self.library.reporter.start(self.library.folders.values())
        threading.Thread(target=self.library.open_first, daemon=True).start()
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stopped = True
        self._server.shutdown()
        self._server.server_close()
        self.library.reporter.close()

    def _address(self, token: str) -> str:
        return f"http://{LOOPBACK}:{self._server.server_address[1]}/?token={token}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 64
    # Connections that a browser keeps open outlive the listening socket.
    stopped = False
    # On Windows this option would let another program listen on the same port.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, port: int, library: Library) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.library = library
        self.token = secrets.token_urlsafe(24)
        self.tickets: list[str] = []

    def server_bind(self) -> None:
        """Skip HTTPServer's look-up of the host's name, which can take seconds when offline."""
        TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A browser drops connections whenever a tab closes.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        if self.server.stopped:
            self.close_connection = True
            return
        reply = self._reply()
        self.send_response(reply.status)
        length = {"Content-Type": reply.kind, "Content-Length": str(len(reply.body))}
        # The body of a refused request is still unread, and would be taken for the next request.
        closing = {"Connection": "close"} if reply.status >= HTTPStatus.BAD_REQUEST else {}
        for name, value in (_HEADERS | length | closing | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_POST = do_GET  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:  # noqa: A002
        """Log nothing: every address holds the token."""

    def _reply(self) -> Reply:
        host = self.headers.get("Host", "")
        # Any port will do, so that an SSH tunnel works. Another name means that a site points its DNS here.
        if host.partition(":")[0] not in (LOOPBACK, "localhost"):
            return refusal(HTTPStatus.FORBIDDEN, "The viewer answers only as 127.0.0.1 or localhost.")
        if self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return refusal(HTTPStatus.FORBIDDEN, "The viewer answers only its own page.")
        address, token = urlsplit(self.path), self.server.token
        query = dict(parse_qsl(address.query))
        # The page's own files and data lie under /<token>/. A cookie would also go to other local servers.
        offered, _, route = address.path.removeprefix("/").partition("/")
        offered = offered or query.get("token", "")
        if offered in self.server.tickets:
            self.server.tickets.remove(offered)
            return Reply(status=HTTPStatus.SEE_OTHER, headers={"Location": f"/?token={token}"})
        if not secrets.compare_digest(offered.encode(), token.encode()):
            return refusal(HTTPStatus.FORBIDDEN, "Open the whole address that 'glandmap view' printed.")
        length = self.headers.get("Content-Length", "0")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= MAX_BODY_BYTES):
            return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "That request is too large.")
        request = Request(self.command, route, query, self.rfile.read(int(length)), root=f"/{token}")
        return answer(self.server.library, request)
