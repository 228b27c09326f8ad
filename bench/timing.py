"""Wall-clock timing of queued work."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

# Runs the work this many times, and waits for the last.
Runner = Callable[[int], object]
# A case, its bytes or 0, and the seconds that each side takes.
Measurement = tuple[str, int, dict[str, float]]

TRIAL_SECONDS = 0.02
TRIALS = 3


def repeating(work: Callable[[], object], wait: Callable[[], object] = bool) -> Runner:
    def run(count: int) -> None:
        for _ in range(count):
            work()
        wait()

    return run


def elapsed(runner: Runner, count: int) -> float:
    start = perf_counter()
    runner(count)
    return (perf_counter() - start) / count


def _repeats(runner: Runner) -> int:
    """How many fill a trial, after a first run that may compile."""
    runner(1)
    estimate = elapsed(runner, 1)
    if estimate < TRIAL_SECONDS / 8:
        estimate = elapsed(runner, 8)
    return max(1, min(2000, round(TRIAL_SECONDS / estimate)))


def race(runners: dict[str, Runner], trials: int) -> dict[str, float]:
    """Each one's median trial. They take turns, so that a passing load on the host hits all."""
    counts = {name: _repeats(runner) for name, runner in runners.items()}
    rounds = [[elapsed(runners[name], n) for name, n in counts.items()] for _ in range(trials)]
    return dict(zip(runners, map(median, zip(*rounds))))


def seconds(runner: Runner) -> float:
    return race({"": runner}, TRIALS)[""]
