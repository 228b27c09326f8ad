"""The pool alone, over a driver that only hands out addresses."""

from itertools import count, pairwise

import numpy as np
import pytest
from support import seeds

from vkcopy.runtime.pool import Pool

MIB = 1 << 20


class FakeSlab:
    starts = count(1)

    def __init__(self, size):
        self.size, self.address = size, next(self.starts) << 40

    def let_go(self):
        pass


class Watched:
    """Checks the pool's bound after each allocation."""

    def __init__(self):
        self.pool, self.live, self.used, self.peak = Pool(FakeSlab, bool, 1 << 36), [], 0, 0

    def make(self, nbytes):
        self.live.append(self.pool.allocate(int(nbytes)))
        self.used += int(nbytes)
        self.peak = max(self.peak, self.used)
        assert sum(slab.size for slab in self.pool.slabs) <= 2 * self.peak + 128 * MIB

    def drop(self, position):
        self.used -= self.live.pop(position).nbytes

    def check_apart(self):
        spans = sorted((each.address, each.address + each.nbytes) for each in self.live)
        assert all(first[1] <= second[0] for first, second in pairwise(spans))


@pytest.mark.parametrize("kept", [300, 200 << 10, 3 * MIB])
@pytest.mark.parametrize("sizes", [range(1000), range(1000, 0, -1)], ids=["growing", "shrinking"])
def test_a_changing_array_between_small_survivors(sizes, kept):
    watched = Watched()
    for i in sizes:
        watched.make(i << 16)
        watched.make(kept)
        watched.drop(-2)
    watched.check_apart()


@seeds
def test_a_cache_that_grows_by_copying(seed):
    rng, watched = np.random.default_rng(seed), Watched()
    widths = rng.integers(1 << 10, 40 << 10, 24)
    for length in range(1, 1500, 3):
        for width in widths:
            watched.make(length * width)
            if length > 1:
                watched.drop(0)
    watched.check_apart()


@seeds
def test_mixed_sizes_in_phases(seed):
    rng, watched = np.random.default_rng(seed), Watched()
    for _ in range(25):
        low, budget = rng.uniform(8, 26), rng.choice([100, 600, 2000]) * MIB
        for nbytes in 2 ** rng.uniform(low, low + rng.uniform(0, 4), 2000):
            watched.make(nbytes)
            while watched.used > budget and len(watched.live) > 1:
                watched.drop(rng.integers(len(watched.live)))
        for _ in range(int(len(watched.live) * rng.choice([0.5, 0.9, 0.99]))):
            watched.drop(rng.integers(len(watched.live)))
        watched.check_apart()
    watched.live.clear()
    watched.pool.trim()
    assert watched.pool.statistics() == (0, 0)
