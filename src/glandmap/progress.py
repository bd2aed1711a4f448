"""Progress of long work. The library only announces it; the command line chooses to show it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Step = TypeVar("Step")

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


def track(steps: Iterable[Step], description: str, total: int) -> Iterator[Step]:
    """Yield the steps, advancing a bar if progress is being shown."""
    display = _display.get()
    if display is None:
        yield from steps
        return
    task = display.add_task(description, total=total)
    try:
        for step in steps:
            yield step
            display.advance(task)
    finally:
        display.remove_task(task)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show a bar on the terminal for each long piece of work that starts inside the block."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=Console().is_terminal,
        disable=not console.is_terminal,
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)
