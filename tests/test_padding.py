"""Pad and roll, which one kernel serves, beside NumPy."""

import numpy as np
import pytest
from support import count_dispatches, same, seeds

import vkcopy as vk
from vkcopy.check.samples import random_bits
from vkcopy.check.twins import Twin, random_shape
from vkcopy.planner import remap

MODES = ["constant", "edge", "wrap", "reflect", "symmetric"]
TYPES = ["u1", "f2", "i4", "i8", "c16"]


def check_pad(rng, a, mode, widths):
    values = rng.integers(0, 99, (a.host.ndim, 2))
    options = {"constant_values": values} if mode == "constant" else {}
    source = a.device if rng.random() < 0.7 else a.host
    same(vk.pad(source, widths, mode, **options), np.pad(a.host, widths, mode, **options))


@seeds
def test_random_layouts(seed, any_device):
    rng = np.random.default_rng(seed)
    for mode in MODES * 8:
        a = Twin.random(any_device, rng, random_shape(rng, 5000, 3), rng.choice(TYPES))
        check_pad(rng, a, mode, rng.choice([0, 0, 1, 2, 9], (a.host.ndim, 2)))
        shifts = rng.choice([0, 1, -3, 1001], a.host.ndim).tolist()
        every = range(a.host.ndim)
        same(vk.roll(a.device, shifts, every), np.roll(a.host, shifts, every))
        same(vk.roll(a.host, shifts[0]), np.roll(a.host, shifts[0]))


@pytest.mark.parametrize("mode", MODES)
def test_invocations_that_take_many_packs(mode, monkeypatch, rng):
    monkeypatch.setattr(remap, "_LEAST_INVOCATIONS", 64)
    with vk.Device() as device:
        for shape, dtype, widths in [
            ((90_001,), "u1", [(5000, 3)]),
            ((30_000, 3), "u1", [(0, 0), (0, 1)]),
            ((41, 37, 45, 3), "u1", [(0, 0), (2, 1), (3, 3), (0, 0)]),
            ((150, 30, 30), "f2", [(9, 9), (1, 1), (1, 1)]),
            ((700, 301), "i4", [(1, 2), (3, 4)]),
        ]:
            a = Twin(device, rng, shape, dtype)
            check_pad(rng, a, mode, widths)
            same(vk.roll(a.device, (7, 1), (0, -1)), np.roll(a.host, (7, 1), (0, -1)))


@pytest.mark.parametrize("mode", MODES)
def test_the_result_is_written_once(mode, rng):
    a = vk.asarray(random_bits(rng, (8, 9, 10), np.dtype("f4")))
    with vk.record() as graph:
        vk.pad(a, 12, mode)
        vk.roll(a, (1, 2, 3), (0, 1, 2))
    assert count_dispatches(graph) == 2


def test_known_values():
    same(vk.pad(np.float32([1, 2, 3]), 2, "reflect"), np.float32([3, 2, 1, 2, 3, 2, 1]))
    same(vk.pad(np.uint8([1]), 1, constant_values=-1), np.uint8([255, 1, 255]))
    same(vk.pad(np.zeros((0, 1)), {0: (1, 0)}, constant_values=2), [[2.0]])
