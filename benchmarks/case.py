"""A case of 8 whole mounts, from finished section results, against the mapping of one of them.

    python -m benchmarks.case SLIDE...

The slides are repeated until there are 8 sections. Each is loaded, aligned and exported on its own.
"""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import GLANDMAP, command_cost, report
from glandmap.results.case import load_case
from glandmap.tables import write_csv

SECTIONS = 8


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slides", type=Path, nargs="+")
    slides = [slide.absolute() for slide in parser.parse_args().slides[:SECTIONS]]
    with tempfile.TemporaryDirectory() as scratch:
        table, folder = Path(scratch, "case.csv"), Path(scratch, "case")
        write_csv(table, [{"path": slide} for slide in islice(cycle(slides), SECTIONS)])
        one, *_ = [command_cost([*GLANDMAP, "map", slide, "-o", folder / "sections"]) for slide in slides]
        case = command_cost([*GLANDMAP, "case", table, "-o", folder, "--spacing-mm", 4])
        print(load_case(folder))
    print(f"glandmap map of one section: {one}; glandmap case of {SECTIONS}: {case}")
    report("  times the mapping", case.seconds / one.seconds, at_most=1)
    report("  peak MB", case.peak_mb, at_most=1000)


if __name__ == "__main__":
    main()
