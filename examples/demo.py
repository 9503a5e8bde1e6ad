"""Fly one aircraft from each airport in Texas to a different airport in a neighbouring state, in the fewest km."""

import csv
import shlex
import sys
from importlib.metadata import distribution
from pathlib import Path

from monge.cli import main

AIRPORTS = Path(str(distribution("vega_datasets").locate_file("vega_datasets/_data/airports.csv")))
FOLDER = Path("build/demo")


def save_airports(name: str, states: set[str]) -> str:
    path = FOLDER / f"{name}.csv"
    with AIRPORTS.open(encoding="utf-8", newline="") as source, path.open("w", encoding="utf-8", newline="") as target:
        airports = csv.DictReader(source)
        writer = csv.DictWriter(target, ["name", "city", "state", "latitude", "longitude"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(airport for airport in airports if airport["state"] in states)
    return str(path)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    files = [save_airports("texas", {"TX"}), save_airports("neighbours", {"AR", "LA", "NM", "OK"})]
    table, picture = FOLDER / "routes.csv", FOLDER / "routes.png"
    command = ["match", *files, "--on", "latitude,longitude", "--id", "name", "-o", str(table), "--plot", str(picture)]
    print(f"{__doc__}\n\n$ monge {shlex.join(command)}\n", flush=True)
    if status := main(command):
        sys.exit(status)
    print(f"\nSaved {table} and {picture}.")
