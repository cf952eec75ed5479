"""The plots, each as the text of an SVG image."""

import io
import math
import statistics
from typing import Iterable, TypeVar

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from data import Measured, Predicted, Rounds, quartiles

T = TypeVar("T")

# illumos 5497, in MB/s: 32 threads on 1 to 32 CPUs, before the multilist and after.
ILLUMOS_CPUS = (1, 2, 4, 8, 16, 32)
ILLUMOS = {
    "single_lock": (821, 1560, 3022, 5105, 3854, 3036),
    "multilist": (814, 1520, 2985, 5913, 8939, 9897),
}

COLOURS = {"default": "#0072b2", "multilist": "#009e73", "single_lock": "#d55e00"}
OTHER_COLOURS = ("#cc79a7", "#e69f00", "#56b4e9", "#555555", "#999933")

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "arcline",
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.markersize": 4,
    }
)


def unique(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))


def colours_of(forms: Iterable[str]) -> dict[str, str]:
    """Our three forms have the same colours in every plot."""
    others = iter(OTHER_COLOURS * 2)
    return {
        form: COLOURS.get(form.removeprefix("arcline_")) or next(others) for form in unique(forms)
    }


def panels(count: int, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(3.4 * count, 5.5), height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def dress(axes: Axes, title: str, across: str, ticks: Iterable[int], up: str, log: bool) -> None:
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.set_xscale("log", base=2)
    marks = sorted(set(ticks))
    axes.set_xticks(marks, [f"{each:,}" for each in marks])
    if log:
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.25)


def with_quartiles(
    axes: Axes, at: list[int], rounds: list[list[float]], name: str, colour: str
) -> None:
    axes.plot(at, [statistics.median(each) for each in rounds], "o-", label=name, color=colour)
    axes.fill_between(at, *zip(*map(quartiles, rounds)), color=colour, alpha=0.15, linewidth=0)


def against_threads(results: list[Measured]) -> str:
    workloads = unique(each.workload for each in results)
    figure, all_axes = panels(len(workloads), 4)
    for axes, workload in zip(all_axes, workloads):
        here = sorted((e for e in results if e.workload == workload), key=lambda e: e.threads)
        for form, colour in colours_of(each.form for each in results).items():
            line = [each for each in here if each.form == form]
            rounds = [[rate / 1e6 for rate in each.rates] for each in line]
            with_quartiles(axes, [each.threads for each in line], rounds, form, colour)
        dress(axes, workload, "threads", (each.threads for each in here), "M ops/s", True)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="lower center", ncol=4)
    figure.get_layout_engine().set(rect=(0, 0.12, 1, 0.88))
    return svg(figure)


def policy_matrix(results: list[Measured]) -> str:
    workloads = unique(each.workload for each in results)
    parts = [each.form.split("/") for each in results]
    rows = unique(f"{kind}/{lock}" for kind, lock, _ in reversed(parts))
    selectors = ["single", "by_hash", "by_cpu", "by_thread"]
    figure = Figure(figsize=(2 + 2 * len(workloads), 1.4 + 0.27 * len(rows)), layout="constrained")
    for axes, workload in zip(figure.subplots(1, len(workloads), sharey=True), workloads):
        rate = {each.form: each.rate for each in results if each.workload == workload}
        grid = [[rate[f"{r}/{s}"] / rate["tailq/mutex/single"] for s in selectors] for r in rows]
        axes.imshow(grid, cmap="RdBu", norm=LogNorm(1 / 32, 32), aspect="auto")
        for y, row in enumerate(grid):
            for x, ratio in enumerate(row):
                ink = "white" if abs(math.log2(ratio)) > 3 else "black"
                text = f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}"
                axes.text(x, y, text, ha="center", va="center", color=ink)
        axes.set_title(workload)
        axes.set_xticks(range(len(selectors)), selectors, rotation=40, ha="right")
        axes.set_yticks(range(len(rows)), rows)
    figure.suptitle(f"Throughput over tailq/mutex/single, with {results[0].threads} threads")
    return svg(figure)


def against_capacity(rows: list[dict[str, str]]) -> str:
    figure, (axes,) = panels(1)
    size, *policies = rows[0]
    capacities = [int(row[size]) for row in rows]
    for policy, colour in zip(policies, COLOURS.values()):
        axes.plot(
            capacities, [float(row[policy]) for row in rows], "o-", label=policy, color=colour
        )
    dress(axes, "Hit ratio", "capacity", capacities, "% hits", False)
    axes.tick_params(axis="x", labelrotation=30)
    axes.legend()
    return svg(figure)


def against_sublists(sweep: Rounds) -> str:
    figure, all_axes = panels(3)
    trials = sorted((int(name.split(":")[1]), name.split("/")[0], name) for name in sweep)
    for axes, shown in zip(all_axes, ("M ops/s", "% evenness", "% hits")):
        for form, colour in colours_of(form for _, form, _ in trials).items():
            line = [(count, sweep[name][shown]) for count, of, name in trials if of == form]
            with_quartiles(axes, [at for at, _ in line], [each for _, each in line], form, colour)
        dress(axes, "", "sublists", (count for count, _, _ in trials), shown, False)
    all_axes[0].legend()
    return svg(figure)


def beside_illumos(model: list[Predicted]) -> str:
    figure, (axes,) = panels(1, 3.8)
    ours = [each for each in model if each.workload == "illumos"]
    for form, colour in COLOURS.items():
        line = [each for each in ours if each.form == form]
        gains = [each.rate / line[0].rate for each in line]
        axes.plot([each.cpus for each in line], gains, "o-", color=colour, label=f"model: {form}")
    for form, rates in ILLUMOS.items():
        gains = [rate / rates[0] for rate in rates]
        axes.plot(ILLUMOS_CPUS, gains, "s--", color=COLOURS[form], label=f"illumos: {form}")
    ticks = [*ILLUMOS_CPUS, *(each.cpus for each in ours)]
    dress(axes, "The model beside illumos's measurements", "CPUs", ticks, "speed-up", True)
    axes.legend()
    return svg(figure)


def model_curves(model: list[Predicted], workloads: list[str]) -> str:
    figure, all_axes = panels(len(workloads))
    for axes, workload in zip(all_axes, workloads):
        here = [each for each in model if each.workload == workload]
        for form, colour in colours_of(each.form for each in here).items():
            line = [each for each in here if each.form == form]
            rates = [each.rate / 1e6 for each in line]
            axes.plot([each.cpus for each in line], rates, "o-", color=colour, label=form)
        cpus = (each.cpus for each in here)
        dress(axes, f"Model: {workload}", "simulated CPUs", cpus, "M ops/s", True)
        axes.legend()
    return svg(figure)
