"""`glandmap view`: review and correct results in a browser."""

from pathlib import Path
from typing import Annotated

import typer

from glandmap.cli.app import app
from glandmap.cli.terminal import printable


@app.command()
def view(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that 'map' or 'case' wrote.")],
    slides: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to look for slides that have moved.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port on 127.0.0.1; 0 is any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Review results in a browser: accept, reject, regrade and draw lesions. Works offline."""
    import signal
    import sys
    import threading
    import time
    import webbrowser
    from contextlib import suppress

    from glandmap.viewer import Viewer

    viewer = Viewer(folder, port=port, slides=slides)
    if slides is not None:
        typer.echo(printable(f"Slides found again under {slides}: {len(viewer.found_again)}"))
    # Being told to stop is as good as Ctrl+C: the reports are still brought up to date.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with viewer, suppress(KeyboardInterrupt):
        typer.echo(f"Open {viewer.url}\nEdits are saved as you make them. Press Ctrl+C to stop.")
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[viewer.single_use_url()], daemon=True).start()
        while True:
            time.sleep(3600)
