"""Runs the benchmarks and the cache-line model, and writes one self-contained HTML page."""

import argparse
import datetime
import os
import platform
import re
import statistics
import subprocess
import sys
from pathlib import Path

import agreement
import plots
from data import COSTS, Measured, Predicted, Runner, output_of, spread, throughputs
from page import Page

BUILD = Path(__file__).resolve().parents[2] / "build"
CPUS = len(os.sched_getaffinity(0))


def describe_machine(compiler: str) -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") / 2**30
    return (
        f"{datetime.date.today()}. {cpu[1] if cpu else platform.machine()}, {CPUS} CPUs, "
        f"{memory:.0f} GiB, {platform.system()} {platform.release()}. "
        f"Built with {output_of([compiler, '--version']).splitlines()[0]}."
    )


class Report:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.page = Page("arcline benchmarks")

    def plot(self, name: str, svg: str, description: str) -> None:
        (self.runner.folder / f"{name}.svg").write_text(svg, encoding="utf-8")
        self.page.image(svg, description)

    def rates(self, results: list[Measured]) -> None:
        self.page.table(
            f"Figures: medians of {len(results[0].rates)}; the median spread is "
            f"{statistics.median(spread(each.rates) for each in results):.0%}",
            ["Workload", "Threads", "Form", "M ops/s", "Spread"],
            (
                [e.workload, e.threads, e.form, f"{e.rate / 1e6:.3g}", f"{spread(e.rates):.0%}"]
                for e in results
            ),
        )

    def add_hardware(self, trace: Path | None) -> None:
        page, runner = self.page, self.runner
        page.add("h2", "Throughput against threads")
        caches = throughputs(
            runner.rounds(["cache"], 5, "--benchmark_filter=^(zipf|hot_key|churn)/")
        )
        self.plot("threads", plots.against_threads(caches), "Each cache's throughput by threads")
        self.rates(caches)

        page.add("h2", "The policy matrix")
        matrix = throughputs(runner.rounds(["matrix"], 5))
        self.plot("matrix", plots.policy_matrix(matrix), "Every policy in every engine")
        self.rates(matrix)

        page.add("h2", "The number of sublists, under churn")
        sweep = runner.rounds(["sublists"], 5)
        self.plot("sublists", plots.against_sublists(sweep), "Speed, evenness and hits by sublists")

        page.add("h2", "Hit ratio against capacity")
        synthetic = "A synthetic trace: Zipf 0.9 over 50,000 keys, with scans as a fifth of it."
        page.add("p", runner.kept("trace.txt", lambda: trace.name if trace else synthetic))
        self.plot("hit_ratio", plots.against_capacity(runner.hit_ratios(trace)), "Hits by capacity")

        page.add("h2", "lockstat")
        page.add("pre", runner.kept("lockstat.txt", lambda: runner.suite("lockstat", 5)))

    def add_model(self) -> None:
        page, runner = self.page, self.runner
        rounds = runner.rounds(["forms", "costs"] if CPUS > 1 else ["forms"], 1, turns=9)
        costs = {name: rounds["nanoseconds"][name] for name in COSTS} if CPUS > 1 else {}
        model = runner.model(costs, CPUS)

        page.add("h2", "The cache-line model")
        page.add("p", "These curves are a model's, not measurements.")
        self.plot("model_illumos", plots.beside_illumos(model), "The model beside illumos")
        for name, workloads in {
            "caches": ["illumos", "hits", "churn"],
            "queue_and_pool": ["vdev", "vdev_15", "pbuf"],
            "sharing": ["own_sublists", "spun_on_1", "spun_on_64"],
        }.items():
            curves = plots.model_curves(model, workloads)
            self.plot(f"model_{name}", curves, f"The model of {', '.join(workloads)}")
        page.table(
            "Its costs, measured here" if costs else "With one CPU, it keeps its default costs",
            ["Cost", "ns", "Spread"],
            ([k, f"{statistics.median(v):.3g}", f"{spread(v):.0%}"] for k, v in costs.items()),
        )
        self.add_predictions(model)
        self.add_agreement(agreement.points(throughputs(rounds), model))

    def add_predictions(self, model: list[Predicted]) -> None:
        self.page.table(
            "The model's figures",
            ["Workload", "CPUs", "Form", "M ops/s", "Transfers/op", "False/op"],
            (
                [e.workload, e.cpus, e.form]
                + [f"{each:.2f}" for each in (e.rate / 1e6, e.transfers, e.false_transfers)]
                for e in model
            ),
        )

    def add_agreement(self, compared: list[agreement.Point]) -> None:
        self.page.add("h2", "The model against the hardware")
        for sentence in agreement.verdicts(compared):
            self.page.add("p", sentence)
        self.page.table(
            "Figures",
            ["Workload", "CPUs", "Form", "Measured M ops/s", "Spread", "Model over measured"],
            (
                [e.measured.workload, e.measured.threads, e.measured.form]
                + [f"{e.measured.rate / 1e6:.3g}", f"{spread(e.measured.rates):.0%}"]
                + [f"{e.ratio:.2f}"]
                for e in compared
            ),
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run report", description=__doc__)
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--compiler", required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--out", type=Path, default=BUILD / "report", help="the folder; build/report"
    )
    parser.add_argument("--trace", type=Path, help="for the hit ratios; else a synthetic one")
    parser.add_argument("--quick", action="store_true", help="one round; model two CPUs only")
    parser.add_argument("--reuse", action="store_true", help="measure only what --out lacks")
    asked = parser.parse_args()
    if asked.trace is not None and not asked.trace.is_file():
        parser.error(f"--trace: {asked.trace} is not a file")

    asked.out.mkdir(parents=True, exist_ok=True)
    runner = Runner(asked.programs, asked.out, asked.quick, asked.reuse)
    report = Report(runner)
    report.page.add("p", runner.kept("machine.txt", lambda: describe_machine(asked.compiler)))
    report.page.add("p", "A band spans the quartiles; a spread is half of that over the median.")
    report.add_hardware(asked.trace)
    report.add_model()
    (asked.out / "report.html").write_text(report.page.html(), encoding="utf-8")
    print(asked.out / "report.html")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"report: {error}")
