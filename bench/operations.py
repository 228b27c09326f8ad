"""Large calls beyond plain copies: padding, indexing, masks and awkward scales."""

from collections.abc import Iterator
from functools import partial
from math import prod

import numpy as np

import vkcopy as vk
from bench import expressions
from bench.cases import Source
from bench.timing import TRIALS, Measurement

SQUARE, FRAMES, PLANES = (6000, 8000), (32, 1080, 1440, 3), (64, 64, 130, 130)
PAGES = (2048, 8, 64, 128)

# The shape and type of `a` and `b`, our expression, PyTorch's, and the bytes that are read: a
# number of times those of `a`, and other operands. The bytes written are those of the result.
CASES = [
    (PLANES, "float16", "vk.pad(a, [(0, 0), (0, 0), (1, 1), (1, 1)])", "F.pad(a, (1,) * 4)", 1),
    (PLANES, "float16", "vk.pad(a, [(0, 0), (0, 0), (3, 3), (3, 3)], 'wrap')", "F.pad(a, (3,) * 4, 'circular')", 1),
    (PLANES, "float32", "vk.pad(a, [(0, 0), (0, 0), (2, 2), (2, 2)], 'reflect')", "F.pad(a, (2,) * 4, 'reflect')", 1),
    (PLANES, "float16", "vk.pad(a, [(0, 0), (0, 0), (1, 2), (1, 2)], 'edge')", "F.pad(a, (1, 2, 1, 2), 'replicate')", 1),
    (SQUARE, "float32", "vk.pad(a, 5)", "F.pad(a, (5,) * 4)", 1),
    (FRAMES, "uint8", "vk.pad(a, [(0, 0), (4, 4), (4, 4), (0, 0)])", "F.pad(a, (0, 0, 4, 4, 4, 4))", 1),
    (FRAMES, "uint8", "vk.pad(a, [(0, 0)] * 3 + [(0, 1)])", "F.pad(a, (0, 1))", 1),
    (FRAMES, "uint8", "a[..., [2, 0, 1]]", "a[..., [2, 0, 1]]", 1),
    ((256, 56, 56, 96), "float16", "vk.roll(a, 5, -1)", "torch.roll(a, 5, -1)", 1),
    ((256, 56, 56, 96), "float16", "vk.roll(a, (3, 3), (1, 2))", "torch.roll(a, (3, 3), (1, 2))", 1),
    (SQUARE, "float32", "vk.roll(a, 12345)", "torch.roll(a, 12345)", 1),
    (SQUARE, "float32", "vk.take(a, columns, 1)", "a.index_select(1, columns)", 1),
    ((20_000_000,), "float32", "a[columns]", "a[columns]", 1, "columns"),
    ((20_000_000,), "float32", "b[columns] = a; b", "b.index_copy_(0, columns, a); b", 1, "columns"),
    (SQUARE, "float32", "vk.scale(a, 0, out=b)", "torch.mul(a, 0, out=b)", 1),
    ((6000, 6000), "float64", "vk.scale(a, 1.1, out=b)", "torch.mul(a, 1.1, out=b)", 1),
    (SQUARE, "int32", "vk.scale(a, 3, out=b)", "torch.mul(a, 3, out=b)", 1),
    (SQUARE, "float32", "b.fill(2.5); b", "b.fill_(2.5); b", 0),
    (SQUARE, "float32", "vk.where(mask, a, b)", "torch.where(mask, a, b)", 2, "mask"),
    (SQUARE, "float16", "vk.where(mask, a, 0)", "torch.where(mask, a, 0)", 1, "mask"),
    (SQUARE, "float32", "vk.copyto(b, a, where=mask); b", "torch.where(mask, a, b, out=b); b", 2, "mask"),
    (SQUARE, "float32", "vk.repeat(a, 2, 0)", "a.repeat_interleave(2, 0)", 1),
    (SQUARE, "float16", "vk.repeat(a, 3, 1)", "a.repeat_interleave(3, 1)", 1),
    (SQUARE, "float32", "vk.tile(a, (1, 2))", "a.repeat(1, 2)", 1),
    (PAGES, "float16", "a[pages, :, slots]", "a[pages, :, slots]", 1),
    (PAGES, "float16", "b[pages, :, slots] = a.reshape(-1, 8, 128); b", "b[pages, :, slots] = a.reshape(-1, 8, 128); b", 1),
    (SQUARE, "float32", "a[mask]", "a[mask]", 1, "mask"),
    (SQUARE, "float32", "vk.take_along_axis(a, ranks, 1)", "a.gather(1, ranks)", 1, "ranks"),
]  # fmt: skip


def operands(shape: tuple, dtype: str, text: str, upload, _on_host) -> dict:
    rng, size = np.random.default_rng(0), prod(shape)
    places = partial(np.random.default_rng(1).permutation, shape[0] * shape[-2:][0])
    makers = {
        "a": Source(shape, dtype).host,
        "b": Source(shape, dtype, start=size // 8).host,
        "mask": lambda: Source(shape, "uint8").host() < 128,
        "columns": lambda: rng.permutation(shape[-1]),
        "ranks": lambda: Source(shape, "int64").host() % shape[-1],
    }
    names = {name: upload(make()) for name, make in makers.items() if name in text or name in "ab"}
    if "pages" in text:
        names["pages"], names["slots"] = map(upload, np.divmod(places(), shape[2]))
    return names


def operations(torch) -> Iterator[Measurement]:
    for shape, dtype, ours, theirs, times_a, *also_read in CASES:
        names = expressions.sides(torch, partial(operands, shape, dtype, ours))
        own = names["vkcopy"]
        read = times_a * own["a"].nbytes + sum(own[name].nbytes for name in also_read)
        seconds = expressions.measure((ours, theirs), names, TRIALS)
        case = f"{dtype} {str(shape).replace(' ', '')}: {ours.partition('; ')[0]}"
        yield case, read + expressions.result(ours, own).nbytes, seconds


def huge(torch) -> Iterator[Measurement]:
    """An array that no single allocation holds."""
    side, seed = 1 << 16, vk.asarray(Source((1 << 12, 1 << 12)).host())
    if vk.default_device().max_array_bytes < 48 << 30:
        return
    a = vk.tile(seed, (16, 16))
    a[:, 0] = np.arange(side, dtype="f4")
    names = {"vkcopy": {"vk": vk, "wait": vk.synchronize, "a": a, "b": vk.empty_like(a)}}
    for what, view in (("copy", "a"), ("transpose", "a.T")):
        seconds = expressions.measure((f"vk.copyto(b, {view}); b[-1]",), names, TRIALS)
        for row in (0, side // 2 + 1, -1):
            assert np.array_equal(names["vkcopy"]["b"][row], eval(view)[row])
        yield f"float32 ({side},{side}): {what}", 2 * a.nbytes, seconds
    del a, names
    vk.default_device().empty_cache()
