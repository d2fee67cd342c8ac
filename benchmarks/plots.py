"""The headline plot: each table's gain on unseen rows, ours and the peers'.

    python -m benchmarks.plots

It draws the results of `benchmarks.field` and `benchmarks.peers`.
"""

import argparse
from itertools import cycle
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import command, field

OURS = "#1f5fbf"
OTHERS = ("#e69f00", "#009e73", "#cc79a7", "#777777")


def save(figure: Figure, path: Path) -> None:
    """An SVG keeps its text as text, and changes only when the figure does."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fetchfe"}):
        figure.savefig(path, metadata={"Date": None})


def headline(gains: pd.DataFrame) -> Figure:
    gains = gains.sort_values("fetchfe")
    figure = Figure((7.5, 1.6 + 0.26 * len(gains)), layout="constrained")
    axes = figure.subplots()
    axes.barh(gains.index, gains["fetchfe"], 0.6, color=OURS, alpha=0.25)
    axes.scatter(gains["fetchfe"], gains.index, s=70, color=OURS, label="fetchfe", zorder=3)
    styles = zip(gains.drop(columns="fetchfe").items(), cycle(OTHERS), cycle("s^Dx"))
    for (tool, gain), colour, marker in styles:
        axes.scatter(gain, gains.index, s=20, color=colour, marker=marker, label=tool, zorder=4)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xscale("symlog", linthresh=5)
    ticks = [-50, -20, -10, -5, 0, 5, 10, 20, 50, 100]
    limits = axes.get_xlim()
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlim=limits, xlabel="Drop in LightGBM's error on unseen rows, % (log scale beyond 5)")
    axes.minorticks_off()
    axes.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=gains.shape[1], frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--results", type=Path, default=command.RESULTS)
    parser.add_argument("--policy", default="pretrained")
    parser.add_argument("--budget", type=int, default=30)
    parser.add_argument("--plot", type=Path, default=command.IMAGES / "gains.svg")
    args = parser.parse_args()
    rows = pd.read_csv(args.results / "field.csv")
    ours = rows[(rows[field.RUN] == ["lightgbm", args.policy, args.budget, 0]).all(axis=1)]
    if ours.empty:
        parser.error("benchmarks.field has no results for this policy and budget")
    save(headline(field.gains(field.with_peers(ours, args.results))), args.plot)


if __name__ == "__main__":
    main()
