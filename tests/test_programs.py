"""Random programs beside a NumPy model. `--hypothesis-profile long` runs many more."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from support import TINY_LIMITS

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.samples import random_bits
from vkcopy.check.twins import random_shape

TYPES = [np.dtype(name) for name in ("u1", "f2", "i4")]
seeds = st.integers(0, 2**32).map(np.random.default_rng)


@cache
def device_for(tiny):
    return vk.Device(**TINY_LIMITS) if tiny else vk.Device()


def window(rng, pair, shape):
    """The same random view of this shape on the device and in the model."""
    key = []
    for extent, wanted in zip(pair[1].shape, shape):
        step = int(rng.choice([1, 1, 2])) if 2 * wanted <= extent else 1
        start = int(rng.integers(0, extent - wanted * step + 1))
        key.append(slice(start, start + wanted * step, step))
    flips = tuple(slice(None, None, int(rng.choice([1, 1, -1]))) for _ in shape)
    return [each[tuple(key)][flips] for each in pair]


class Programs(RuleBasedStateMachine):
    """Nothing waits except `download`, so missing barriers and early reuse have time to show."""

    @initialize(rng=seeds)
    def start(self, rng):
        self.pairs, self.graphs, self.ruined = [], [], []
        self.other_thread = ThreadPoolExecutor(1)
        self.upload(rng)
        self.upload(rng)

    def pick(self, rng):
        order = rng.permutation(3)
        return [each.transpose(order) for each in self.pairs[rng.integers(len(self.pairs))]]

    def matching(self, rng):
        first, second = self.pick(rng), self.pick(rng)
        shape = [rng.integers(n // 2, n + 1) for n in np.minimum(first[1].shape, second[1].shape)]
        shape = [max(1, n) for n in shape]
        return window(rng, first, shape), window(rng, second, shape)

    @rule(rng=seeds)
    def upload(self, rng):
        shape = (*random_shape(rng, 60_000, max_rank=3), 6, 6)[:3]
        host = random_bits(rng, shape, TYPES[rng.integers(3)])
        self.pairs.append((vk.asarray(host, device=device_for(rng.random() < 0.5)), host))

    @rule(rng=seeds)
    def copy(self, rng):
        dst, src = self.matching(rng)
        vk.copyto(dst[0], src[0], "unsafe")
        dst[1][...] = oracle.cast(src[1], dst[1].dtype)

    @rule(rng=seeds)
    def scale_in_place(self, rng):
        array, model = self.pick(rng)
        vk.copyto(array, array, "unsafe", scale=0.5, bias=3, saturate=True)
        model[...] = oracle.scaled(model, 0.5, 3, model.dtype, saturate=True)

    @rule(rng=seeds, axis=st.integers(0, 2), count=st.sampled_from([1, 6]))
    def join(self, rng, axis, count):
        inputs = self.matching(rng) * count
        if inputs[0][1].size * count < 50_000:
            joined = vk.concatenate([a for a, _ in inputs], axis, dtype="i4", casting="unsafe")
            model = np.concatenate([oracle.cast(m, np.dtype("i4")) for _, m in inputs], axis)
            self.pairs.append((joined, model))

    @rule(rng=seeds)
    def shuffle_rows(self, rng):
        array, model = self.pick(rng)
        to, of = rng.integers(0, len(model), (2, min(len(model), 9)))
        array[to], model[to] = array[of], model[of]

    @rule(rng=seeds)
    def take_into(self, rng):
        dst, src = self.matching(rng)
        rows = rng.integers(0, len(src[1]), len(dst[1]))
        indices = vk.asarray(rows, device=device_for(rng.random() < 0.5))
        vk.take(src[0].astype(dst[1].dtype), indices, 0, dst[0])
        dst[1][...] = oracle.cast(src[1], dst[1].dtype)[rows]

    @rule(rng=seeds)
    def two_threads_at_once(self, rng):
        (first, first_model), (second, second_model) = self.pick(rng), self.pick(rng)
        moving = self.other_thread.submit(vk.asarray, first, device=second.device, copy=True)
        oracle.require_same(second[::-1].copy().numpy(), second_model[::-1], any_nan=True)
        self.pairs.append((moving.result(), first_model.copy()))

    @rule(rng=seeds, elsewhere=st.booleans())
    def ruin(self, rng, elsewhere):
        """Until `report`, every other rule runs beside a fault that is not its own."""
        array, model = self.pick(rng)
        indices = vk.asarray([-1, len(model)], device=array.device)
        result = self.in_thread(elsewhere, lambda: array[indices].copy())
        self.ruined.append((result, np.stack([model[-1], np.zeros_like(model[0])])))

    @precondition(lambda self: self.ruined)
    @rule(rng=seeds, elsewhere=st.booleans())
    def report(self, rng, elsewhere):
        array, model = self.ruined.pop(rng.integers(len(self.ruined)))
        with pytest.raises(IndexError):
            self.in_thread(elsewhere, array.numpy)
        self.pairs.append((array, model))

    def in_thread(self, elsewhere, function):
        return self.other_thread.submit(function).result() if elsewhere else function()

    @rule(rng=seeds)
    def record(self, rng):
        dst, src = self.matching(rng)
        if dst[0].device is not src[0].device:  # that would pass through the host
            return
        with vk.record() as graph:
            dst[0][...] = src[0].copy()
        self.graphs.append((graph, dst[1], src[1]))

    @precondition(lambda self: self.graphs)
    @rule(rng=seeds)
    def replay(self, rng):
        graph, dst, src = self.graphs[rng.integers(len(self.graphs))]
        graph.replay()
        dst[...] = oracle.cast(src, dst.dtype)

    @precondition(lambda self: len(self.pairs) > 1)
    @rule(rng=seeds)
    def free(self, rng):
        del self.pairs[rng.integers(len(self.pairs))]
        del self.graphs[3:]

    @rule(rng=seeds)
    def download(self, rng):
        array, model = self.pick(rng)
        oracle.require_same(array.numpy(), model, any_nan=True)

    def teardown(self):
        if not hasattr(self, "pairs"):
            return
        while self.ruined:
            self.report(np.random.default_rng(0), False)
        self.other_thread.submit(vk.synchronize).result()
        self.other_thread.shutdown()
        for array, model in self.pairs:
            oracle.require_same(array.numpy(), model, any_nan=True)


TestPrograms = Programs.TestCase
