"""How far the model agrees with the hardware, where there are CPUs enough for both."""

import statistics
from dataclasses import dataclass
from itertools import combinations

from data import Measured, Predicted

# Forms closer than this on the hardware have no rank: it is the noise between runs.
TIE = 1.25


@dataclass(frozen=True)
class Point:
    measured: Measured
    predicted: Predicted

    @property
    def ratio(self) -> float:
        return self.predicted.rate / self.measured.rate

    @property
    def error(self) -> float:
        """As a factor, whichever way it goes."""
        return max(self.ratio, 1 / self.ratio)


def points(hardware: list[Measured], model: list[Predicted]) -> list[Point]:
    predicted = {(each.workload, each.cpus, each.form): each for each in model}
    keyed = (((each.workload, each.threads, each.form), each) for each in hardware)
    return [Point(each, predicted[key]) for key, each in keyed if key in predicted]


def ranked_pairs(compared: list[Point]) -> list[tuple[Point, Point]]:
    """Forms of one workload that the hardware tells apart, the faster first."""
    by_speed = sorted(compared, key=lambda each: -each.measured.rate)
    return [
        (fast, slow)
        for fast, slow in combinations(by_speed, 2)
        if fast.measured.workload == slow.measured.workload
        and fast.measured.threads == slow.measured.threads
        and fast.measured.rate > TIE * slow.measured.rate
    ]


def verdicts(compared: list[Point]) -> list[str]:
    sentences = []
    for cpus in sorted({each.measured.threads for each in compared}):
        here = [each for each in compared if each.measured.threads == cpus]
        pairs = ranked_pairs(here)
        wrong = [(a.measured, b.measured) for a, b in pairs if a.predicted.rate <= b.predicted.rate]
        errors = [each.error for each in here]
        sentences.append(
            f"With {cpus} CPU{'s' * (cpus > 1)}, the model's throughput is off by a median factor "
            f"of {statistics.median(errors):.2f}, and by {max(errors):.2f} at worst. Of the "
            f"{len(pairs)} pairs of forms that differ by over {TIE}× on the hardware, it ranks "
            f"{len(pairs) - len(wrong)} alike."
            + "".join(f" It misses that {a.workload}: {a.form} beats {b.form}." for a, b in wrong)
        )
    return sentences
