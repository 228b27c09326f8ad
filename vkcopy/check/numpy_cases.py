"""The conformance cases for kernels that choose and place elements, and for integer scaling."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.samples import Rng, random_bits
from vkcopy.check.twins import Twin, random_shape
from vkcopy.core import dtypes
from vkcopy.core.slicing import along

ROUNDS = 4


def fills(device: vk.Device, rng: Rng, dtype: np.dtype) -> None:
    for _ in range(ROUNDS):
        dst = Twin.random(device, rng, random_shape(rng, 50_000), dtype)
        dst.device[...] = dst.host[...] = dtype.type(rng.integers(1, 100))
        dst.verify()


def selects(device: vk.Device, rng: Rng, dtype: np.dtype) -> None:
    for _ in range(ROUNDS):
        shape = random_shape(rng, 50_000)
        dst, src = (Twin.random(device, rng, shape, dtype) for _ in range(2))
        mask = Twin.random(device, rng, shape, dtypes.BOOL)
        chosen = vk.where(mask.device, src.device, dst.device)
        vk.copyto(dst.device, src.device, where=mask.device)
        np.copyto(dst.host, src.host, where=mask.host)
        dst.verify()
        oracle.require_same(chosen.numpy(), dst.host)


def remaps(device: vk.Device, rng: Rng, dtype: np.dtype) -> None:
    modes: list[Any] = ["constant", "edge", "reflect", "symmetric", "wrap"]
    for mode in modes:
        src = Twin.random(device, rng, random_shape(rng, 20_000, max_rank=3), dtype)
        widths = rng.integers(0, 6, (src.host.ndim, 2)).tolist()
        padded = vk.pad(src.device, widths, mode)
        oracle.require_same(padded.numpy(), np.pad(src.host, widths, mode))
    src = Twin(device, rng, (211, 307), dtype)
    rolled = vk.roll(src.device, (5, -70), (0, 1))
    oracle.require_same(rolled.numpy(), np.roll(src.host, (5, -70), (0, 1)))
    columns = rng.integers(-307, 307, 300)
    picked = vk.take(src.device, vk.asarray(columns, device=device), 1)
    oracle.require_same(picked.numpy(), src.host[:, columns])


def masks(device: vk.Device, rng: Rng, dtype: np.dtype) -> None:
    for shape in [(70_001,), (131, 259), (3, 5, 7)]:
        array = Twin.random(device, rng, shape, dtype)
        mask = Twin.random(device, rng, shape, dtypes.BOOL)
        oracle.require_same(array.device[mask.device].numpy(), array.host[mask.host])


def combines(device: vk.Device, rng: Rng, dtype: np.dtype) -> None:
    """Several index arrays at once. Of the values for one element, the last wins."""
    for shape, count in [((9, 7), 50), ((31, 17, 5, 6), 5000)]:
        array = Twin.random(device, rng, shape, dtype)
        key = tuple(rng.integers(-extent, extent, count) for extent in shape)
        on_device = tuple(vk.asarray(each, device=device) for each in key)
        oracle.require_same(array.device[on_device].numpy(), array.host[key])
        values = Twin(device, rng, (count,), dtype)
        array.device[on_device], array.host[key] = values.device, values.host
        array.verify()


def casting_stacks(device: vk.Device, rng: Rng, src: np.dtype, dtype: np.dtype) -> None:
    """Many inputs, one after another and then interleaved."""
    inputs = [Twin(device, rng, (70, 131), src) for _ in range(11)]
    for axis in (0, 2):
        expected = oracle.cast(np.stack([each.host for each in inputs], axis), dtype)
        dst = Twin(device, rng, expected.shape, dtype)
        vk.stack([each.device for each in inputs], axis, out=dst.device)
        dst.host[...] = expected
        dst.verify(any_nan=True)


def scaled_scatters(device: vk.Device, rng: Rng, src: np.dtype, dtype: np.dtype) -> None:
    for shape, axis in [((50, 64), 0), ((7, 50), 1), ((50, 33), 0)]:
        dst, rows = Twin(device, rng, shape, dtype), Twin(device, rng, shape, src)
        order = rng.permutation(shape[axis])
        key = along(axis, vk.asarray(order, device=device))
        vk.assign(dst.device, key, rows.device, scale=1.1, bias=-0.5)
        dst.host[along(axis, order)] = oracle.scaled(rows.host, 1.1, -0.5, dtype)
        dst.verify(any_nan=True)


def integer_scales(device: vk.Device, rng: Rng, src: np.dtype, dtype: np.dtype) -> None:
    """The result wraps, or with `saturate` clamps. Python's integers give the exact value."""
    shape, info = (300, 523), np.iinfo(dtype)
    some = random_bits(rng, 4099, src) >> rng.integers(0, 8 * src.itemsize, 4099).astype(src)
    for order, saturate in [((0, 1), False), ((0, 1), True), ((1, 0), True)]:
        scale, bias = rng.integers(-1000, 1000, 2).tolist()
        source = Twin(device, rng, shape, src, order).fill(np.resize(some, shape))
        dst = Twin(device, rng, shape, dtype)
        vk.copyto(dst.device, source.device, "unsafe", scale=scale, bias=bias, saturate=saturate)
        exact = some.astype(object) * scale + bias
        wrapped = (exact - info.min) % (1 << info.bits) + info.min
        expected = exact.clip(info.min, info.max) if saturate else wrapped
        dst.host[...] = np.resize(expected.astype(dtype), shape)
        dst.verify()


def numpy_cases() -> dict[str, Callable[[vk.Device, Rng], None]]:
    cases: dict[str, Callable[[vk.Device, Rng], None]] = {}
    moves = {"fill": fills, "select": selects, "remap": remaps, "mask": masks, "combine": combines}
    for name, case in moves.items():
        for dtype in map(np.dtype, ("uint8", "float16", "float32", "int64", "complex128")):
            cases[f"{name} {dtype}"] = partial(case, dtype=dtype)
    for name, conversion, pairs in [
        ("stack", casting_stacks, ["u1 f2", "f8 f4"]),
        ("scale scattered", scaled_scatters, ["f4 f2", "i8 f4", "f8 f8"]),
        ("scale integers", integer_scales, ["u1 i2", "i4 i4", "i8 i8", "u8 u1"]),
    ]:
        for src, dtype in (map(np.dtype, pair.split()) for pair in pairs):
            cases[f"{name} {src} {dtype}"] = partial(conversion, src=src, dtype=dtype)
    return cases
