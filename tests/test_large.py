"""Real sizes. What a device is too small for must raise MemoryError."""

from contextlib import nullcontext

import gguf
import ml_dtypes
import numpy as np
import pytest
from support import same

import vkcopy as vk
from vkcopy.check.samples import random_bits

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _give_memory_back(device):
    yield
    device.empty_cache()


def unless_too_large(device, nbytes):
    return pytest.raises(MemoryError) if nbytes > device.max_array_bytes else nullcontext()


@pytest.mark.parametrize("dtype", ["f4", "f2", ml_dtypes.float8_e4m3fn])
def test_16384_squared(dtype, rng):
    host = random_bits(rng, (16384, 16384), np.dtype(dtype))
    a, bits = vk.asarray(host), f"u{host.itemsize}"
    assert np.array_equal(a.copy().numpy().view(bits), host.view(bits))
    turned = a.T.copy().numpy().view(bits)
    for start in range(0, 16384, 128):  # NumPy transposes far faster in strips
        assert np.array_equal(
            turned[:, start : start + 128], host[start : start + 128].view(bits).T
        )


def test_offsets_past_32_bits(device):
    with unless_too_large(device, 5 << 30):
        a = vk.zeros((5, 1 << 30), "u1")
        a[:, 5] = [1, 2, 3, 4, 5]
        same(a[:, 4:7], np.uint8([[0, n, 0] for n in range(1, 6)]))


def test_views_of_more_than_2_to_the_32_elements():
    row = np.arange(70_000, dtype="u4")
    repeated = vk.broadcast_to(row, (70_000, 70_000))
    same(repeated[[69_999, 5]], np.stack([row, row]))
    same(repeated.T[::9999, -1], row[::9999])


def test_every_kernel_near_the_limit(device, rng):
    """Past 2^31 elements where the device has room for it, and on any GPU past one dispatch."""
    side = 2 * min(32_700, int((device.max_array_bytes / 4) ** 0.5)) // 64 * 64
    side = 12_800 if device._context.info.kind == "cpu" else side
    noise = rng.integers(0, 60, 2 * side, "u1")
    host = np.lib.stride_tricks.as_strided(noise, (side, side), (1, 1), writeable=False)[::-1]
    a = vk.as_strided(vk.asarray(noise), host.shape, (-1, 1), side - 1).copy()
    rows = [0, 1, side // 2, side // 2 + 33, side - 2, side - 1]

    def check(result, expected):
        for row in rows:
            same(result[row], expected[row])

    check(a.copy(), host)
    check(a.T.copy(), host.T)
    check(a[:, 3:].astype("i1"), host.view("i1")[:, 3:])
    check(vk.scale(a, -1, 59, dtype="u1"), {row: 59 - host[row] for row in rows})
    check(a[np.arange(side)[::-1]], host[::-1])
    half = side // 2
    pairs = vk.stack([a[:half], a[half:]], -1).reshape(side, side)
    same(pairs[-2:].reshape(-1, 2), np.stack([host[half - 1], host[-1]], -1))
    check(vk.concatenate([a[i : i + 64] for i in range(0, side, 64)]), host)
    a[[side - 1, 0]] = a[:2]
    same(a[-1], host[0])
    same(a.numpy()[1:-1:4001], host[1:-1:4001])

    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = vk.quantize(a.view("f2"), kind)
    expected = gguf.quants.quantize(host[-2].copy().view("f2"), kind)
    same(blocks[-2], expected)
    same(vk.dequantize(blocks, kind, "f2")[-2], gguf.quants.dequantize(expected, kind).astype("f2"))
