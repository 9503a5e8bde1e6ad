"""Print monge's speed as ratios to the fastest peer that is right."""

import argparse
import sys
from pathlib import Path

from benchmarks import latency, page, suites


def main() -> None:
    names = [*suites.SUITES, *latency.SUITES]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument(
        "--largest", type=int, default=2048, metavar="N", help="skip problems above N × N (default: 2048)"
    )
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds assignment/*.csv.gz, for the suite `files`")
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks.md and the README's chart")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(names):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(names)}")
    options = suites.Options(arguments.largest, arguments.seed, arguments.data)

    for name in arguments.suites or names:
        if name in latency.SUITES:
            text = page.markdown(latency.SUITES[name](options.seed))
        else:
            cells = []
            for row, column, result in suites.SUITES[name](options):
                print(f"{name}: {row}, {column}: {page.describe(result)}", file=sys.stderr)
                cells.append((row, column, result))
            if not cells:
                continue
            text = page.ratios(cells)
            if arguments.write and name == "square":
                page.draw_chart(cells)
        print(f"\n## {name}\n\n{text}", flush=True)
        if arguments.write:
            page.publish(name, text)


if __name__ == "__main__":
    main()
