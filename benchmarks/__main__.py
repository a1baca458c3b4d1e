"""Run what this machine can, print each section's table, and save the results and the chart."""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

from .measure import as_markdown
from .sections import SECTIONS, run


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sorted(SECTIONS)))
    parser.add_argument("--output", type=Path, default=Path("benchmarks/cache"), metavar="FOLDER")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"there is no section {', '.join(unknown)}")
    options.output.mkdir(parents=True, exist_ok=True)
    path = options.output / "results.json"  # sections that are not run keep their results
    results = json.loads(path.read_text()) if path.exists() else {}
    for name in options.sections or sorted(SECTIONS):
        # A process each: PyTorch and NGSolve crash in one, and memory pools would pile up.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            result = process.submit(run, name).result()
        if result is None:
            print(f"\n{name}: skipped, for there is no GPU")
            continue
        print(f"\n{name}, on {result['hardware']}\n\n{as_markdown(result['rows'])}", flush=True)
        results[name] = result
        path.write_text(json.dumps(results, indent=1))
    if not find_spec("matplotlib"):
        print("\nthe chart: skipped, for it needs matplotlib")
    elif results.keys() & {"cpu-peers", "gpu-peers"}:
        from .chart import draw

        draw(results, options.output / "speed.png")


if __name__ == "__main__":
    main()
