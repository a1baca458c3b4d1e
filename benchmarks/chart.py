"""The README's chart: the time to assemble again, ours and the peers'."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .contests import OURS


def draw(results: dict[str, Any], path: Path) -> None:
    panels = [(name, results[name]) for name in ("gpu-peers", "cpu-peers") if name in results]
    figure = Figure(figsize=(5.2 * len(panels), 2.5), layout="constrained")
    for axes, (_, section) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        case = section["rows"][0]["case"]
        rows = [row for row in section["rows"] if row["case"] == case and "again / ours" in row]
        rows.sort(key=lambda row: -row["again, ms"])
        names, times = ([row[key] for row in rows] for key in ("assembler", "again, ms"))
        bars = axes.barh(names, times, color=["#1f6fd0" if n == OURS else "#a9b1ba" for n in names])
        axes.bar_label(
            bars,
            [f"{time:,.0f} ms" if time > 10 else f"{time:.2f} ms" for time in times],
            padding=3,
        )
        axes.set_title(f"{case} on {section['hardware']}", loc="left", fontsize=10)
        axes.set(
            xscale="log", xlim=(min(times) / 2, max(times) * 5), xlabel="re-assembly, log scale"
        )
        axes.tick_params(which="both", left=False, bottom=False, labelbottom=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=130)
