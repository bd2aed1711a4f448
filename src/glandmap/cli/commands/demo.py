"""`glandmap demo`: the whole job on synthetic images."""

from pathlib import Path
from typing import Annotated

import typer

from glandmap.cli import options
from glandmap.cli.app import app
from glandmap.cli.terminal import printable


@app.command()
def demo(
    output: options.OutputFolder = Path("glandmap-demo"),
    phase: Annotated[bool, typer.Option("--phase", help="Grade simulated phase images instead.")] = False,
) -> None:
    """Draw a small synthetic prostatectomy, map it with the bundled model, and write its report."""
    if phase:
        from glandmap.phase import run_demo

        typer.echo("Simulating phase images. They show how glandmap works, not how accurate it is.")
        typer.echo(printable(f"Report: {run_demo(output)}"))
        return

    from glandmap.demo import run_case_demo

    typer.echo("Drawing a synthetic prostatectomy. It shows how glandmap works, not how accurate it is.")
    case = run_case_demo(output)
    typer.echo(
        f"{case.tumour_cc:.2f} cc of tumour in {len(case.lesions)} lesions, grade group {case.grade_group}"
    )
    typer.echo(printable(f"Report: {output / 'report.html'}"))
    typer.echo(printable(f"To zoom in and correct it: glandmap view {output}"))
