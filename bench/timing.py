"""Wall-clock timing of queued work."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

# Runs the work this many times, and waits for the last.
Runner = Callable[[int], object]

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


def seconds(runner: Runner) -> float:
    """The median of several trials, after a first run that may compile."""
    runner(1)
    estimate = elapsed(runner, 1)
    if estimate < TRIAL_SECONDS / 8:
        estimate = elapsed(runner, 8)
    count = max(1, min(2000, round(TRIAL_SECONDS / estimate)))
    return median(elapsed(runner, count) for _ in range(TRIALS))
