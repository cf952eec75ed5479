"""Runs the benchmark programs, and reads what they print."""

import csv
import io
import json
import random
import statistics
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Callable

# A trial's name, then a figure's, then its value in each repetition.
Rounds = dict[str, dict[str, list[float]]]

COSTS = ("hit", "atomic", "transfer", "pause", "clock", "system_call", "wake_call", "wake")


@dataclass(frozen=True)
class Measured:
    workload: str
    threads: int
    form: str
    rates: list[float]

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)


@dataclass(frozen=True)
class Predicted:
    workload: str
    cpus: int
    form: str
    rate: float
    transfers: float
    false_transfers: float


def quartiles(values: list[float]) -> tuple[float, float]:
    ordered = sorted(values)
    return ordered[len(ordered) // 4], ordered[-1 - len(ordered) // 4]


def spread(values: list[float]) -> float:
    """Half the interquartile range, as a share of the median."""
    low, high = quartiles(values)
    return (high - low) / 2 / (statistics.median(values) or 1)


def throughputs(rounds: Rounds) -> list[Measured]:
    found = []
    for trial, figures in sorted(rounds.items()):
        if "ops" in figures:
            workload, threads, form = trial.split("/", 2)
            found.append(Measured(workload, int(threads.split(":")[1]), form, figures["ops"]))
    return found


def synthetic_trace(requests: int) -> str:
    """Zipf 0.9 over 50,000 keys. Every fifth stretch is a scan of keys that never come back."""
    dice = random.Random(1)
    weights = list(accumulate(rank**-0.9 for rank in range(1, 50_001)))
    keys = dice.choices(range(len(weights)), cum_weights=weights, k=requests)
    return "".join(
        f"{len(weights) + at if at // 10_000 % 5 == 4 else key}\n" for at, key in enumerate(keys)
    )


def output_of(command: list[str], given: str = "") -> str:
    done = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout


@dataclass(frozen=True)
class Runner:
    """Each output is kept in `folder`, so that the page can be drawn again without measuring."""

    programs: Path
    folder: Path
    quick: bool
    reuse: bool

    def kept(self, name: str, produce: Callable[[], str]) -> str:
        path = self.folder / name
        if not (self.reuse and path.exists()):
            print(f"== {path.stem}", file=sys.stderr)
            path.write_text(produce(), encoding="utf-8")
        return path.read_text(encoding="utf-8")

    def suite(self, name: str, repetitions: int, *flags: str) -> str:
        program = self.programs / ("arcline_matrix" if name == "matrix" else "arcline_benchmarks")
        count = f"--benchmark_repetitions={1 if self.quick else repetitions}"
        return output_of([str(program), name, count, *flags])

    def rounds(self, names: list[str], repetitions: int, *flags: str, turns: int = 1) -> Rounds:
        """Several suites take turns, so that they meet the machine in the same moods."""

        def run_all() -> str:
            order = names * (1 if self.quick else turns)
            texts = [
                self.suite(name, repetitions, "--benchmark_format=json", *flags) for name in order
            ]
            return json.dumps([run for text in texts for run in json.loads(text)["benchmarks"]])

        rounds: Rounds = defaultdict(lambda: defaultdict(list))
        for run in json.loads(self.kept(f"{names[0]}.json", run_all)):
            if run["run_type"] != "iteration" or run.get("error_occurred"):
                continue
            trial = run["run_name"].removesuffix("/manual_time").removesuffix("/iterations:1")
            for figure, value in run.items():
                if isinstance(value, float):
                    rounds[trial][figure].append(value)
        return rounds

    def model(self, costs: dict[str, list[float]], jobs: int) -> list[Predicted]:
        program = [str(self.programs / "model/arcline_model")]
        flags = [f"--{name}={statistics.median(each):.3g}" for name, each in costs.items()]
        flags += ["--csv", "--cpus=1,2", "--operations=100"] if self.quick else ["--csv"]

        def run_all() -> str:
            names = output_of([*program, "--list"]).split()
            groups = dict.fromkeys(name.split("/")[0] + "/" for name in names)
            with ThreadPoolExecutor(jobs) as pool:
                tables = pool.map(lambda group: output_of([*program, *flags, group]), groups)
                return "".join(table.split("\n", 1)[1] for table in tables)

        found = []
        for name, cpus, *figures in csv.reader(io.StringIO(self.kept("model.csv", run_all))):
            workload, form = name.split("/")
            found.append(Predicted(workload, int(cpus), form, *map(float, figures)))
        return found

    def hit_ratios(self, trace: Path | None) -> list[dict[str, str]]:
        replay = [str(self.programs / "replay/arcline_replay"), "--csv"]

        def run() -> str:
            if trace is not None:
                return output_of([*replay, str(trace.resolve())])
            sizes = "--capacity=250,500,1000,2000,4000,8000,16000,32000"
            return output_of([*replay, "-", sizes], synthetic_trace(500_000))

        return list(csv.DictReader(io.StringIO(self.kept("hit_ratios.csv", run))))
