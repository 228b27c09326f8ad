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


# JAX has NumPy's names, so it runs our expression, except where that writes or checks an index.
FOR_XLA = {
    "vk.take(a, columns, 1)": "a.at[:, columns].get(mode='promise_in_bounds')",
    "b[columns] = a; b": "out.at[columns].set(a, unique_indices=True, mode='promise_in_bounds')",
    "vk.scale(a, 0, out=b)": "a * 0",
    "vk.scale(a, 1.1, out=b)": "a * 1.1",
    "vk.scale(a, 3, out=b)": "a * 3",
    "b.fill(2.5); b": "jnp.full_like(a, 2.5)",
    "vk.copyto(b, a, where=mask); b": "jnp.where(mask, a, out)",
    "b[pages, :, slots] = a.reshape(-1, 8, 128); b": (
        "out.at[pages, :, slots].set(a.reshape(-1, 8, 128), unique_indices=True)"
    ),
    "vk.take_along_axis(a, ranks, 1)": "jnp.take_along_axis(a, ranks, 1, 'promise_in_bounds')",
    "a[mask]": None,  # its shape depends on the data
}


def operands(shape: tuple, dtype: str, text: str) -> dict[str, np.ndarray]:
    rng, size = np.random.default_rng(0), prod(shape)
    places = partial(np.random.default_rng(1).permutation, shape[0] * shape[-2:][0])
    makers = {
        "a": Source(shape, dtype).host,
        "b": Source(shape, dtype, start=size // 8).host,
        "mask": lambda: Source(shape, "uint8").host() < 128,
        "columns": lambda: rng.permutation(shape[-1]),
        "ranks": lambda: Source(shape, "int64").host() % shape[-1],
    }
    arrays = {name: make() for name, make in makers.items() if name in text or name in "ab"}
    if "pages" in text:
        arrays["pages"], arrays["slots"] = np.divmod(places(), shape[2])
    return arrays


def operation(case: tuple, torch, compilers: list) -> Measurement:
    shape, dtype, ours, theirs, times_a, *also_read = case
    arrays = operands(shape, dtype, ours)
    names = expressions.sides(torch, lambda upload, _: {n: upload(a) for n, a in arrays.items()})
    texts = [ours, theirs][: len(names)]
    for peer in compilers:
        text = FOR_XLA.get(ours, ours.replace("vk.", "jnp.")) if peer.name == "XLA" else theirs
        if text:
            text, names[peer.name] = peer.expression(text, arrays)
            texts.append(text)
    seconds = expressions.measure(texts, names, TRIALS)
    read = times_a * arrays["a"].nbytes + sum(arrays[name].nbytes for name in also_read)
    label = f"{dtype} {str(shape).replace(' ', '')}: {ours.partition('; ')[0]}"
    return label, read + expressions.result(ours, names["vkcopy"]).nbytes, seconds


def operations(torch, compilers: list) -> Iterator[Measurement]:
    return (operation(case, torch, compilers) for case in CASES)


def huge(torch, compilers: list) -> Iterator[Measurement]:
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
