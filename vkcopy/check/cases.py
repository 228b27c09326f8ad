"""The conformance cases. Each runs on a device and raises `Mismatch` if it gets a bit wrong."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.blocks import block_cases
from vkcopy.check.numpy_cases import numpy_cases
from vkcopy.check.samples import Rng, hard_values, random_bits
from vkcopy.check.twins import Twin, random_shape
from vkcopy.core import dtypes
from vkcopy.core.slicing import along

SIZES = [np.dtype(name) for name in ("uint8", "float16", "float32", "int64", "complex128")]
# The source's axis order and the destination's step that lead to each kernel.
FAMILIES = {"contiguous": ((0, 1), 0), "strided": ((0, 1), 1), "tiled": ((1, 0), 0)}
ROW = 523
# With these fields of `TransposeTuning`, any transpose takes the pipelines for large ones.
LARGE_TRANSPOSES: dict[str, Any] = dict.fromkeys(
    ("large_bytes", "least_large_side", "least_odd_rows", "least_row_bytes", "least_matrix_bytes"),
    0,
)


def twins_for(
    device: vk.Device, rng: Rng, family: str, values: np.ndarray, dtype: np.dtype
) -> tuple[Twin, Twin, tuple]:
    """A destination and a source with `values` in it, and the index that leads to `family`."""
    order, margin = FAMILIES[family]
    shape = (values.size // ROW + 2, ROW + margin)
    src = Twin(device, rng, shape, values.dtype, order)
    key = (slice(None), slice(margin, None))
    filled = src.host.copy()
    filled[key] = np.resize(values, (shape[0], ROW))
    return Twin(device, rng, shape, dtype), src.fill(filled), key


def convert(
    device: vk.Device, rng: Rng, family: str, values: np.ndarray, dtype: np.dtype, **options: Any
) -> None:
    dst, src, key = twins_for(device, rng, family, values, dtype)
    to, of = dst.device[key], src.device[key]
    vk.copyto(to, of, "unsafe", **options)
    saturate = options.get("saturate", False)
    if "scale" in options:
        expected = oracle.scaled(src.host[key], options["scale"], options["bias"], dtype, saturate)
    else:
        expected = oracle.cast(src.host[key], dtype, saturate)
    dst.host[key] = expected
    try:
        dst.verify(any_nan=values.dtype != dtype or bool(options))
    except oracle.Mismatch as error:
        raise oracle.Mismatch(f"{values.dtype} to {dtype} {list(options)}: {error}") from None


def casts(device: vk.Device, rng: Rng, src: np.dtype, family: str, every: int = 1) -> None:
    for dtype in dtypes.castable()[rng.integers(every) :: every]:
        convert(device, rng, family, hard_values(src), dtype)


def saturating_casts(device: vk.Device, rng: Rng, src: np.dtype) -> None:
    for dtype in filter(dtypes.is_float, dtypes.castable()):
        convert(device, rng, "contiguous", hard_values(src), dtype, saturate=True)


def scales(device: vk.Device, rng: Rng, family: str, src: np.dtype, dtype: np.dtype) -> None:
    """Scalars, then random bits for every element: products and sums of any size, subnormal too."""
    values, work = hard_values(src)[-30000:], dtypes.working_type(dtype, src)
    tiny = np.finfo(work).smallest_subnormal * 12345
    for scale, bias in [(1.1, None), (1 / 255, -0.5), (2.0**-30, tiny), (tiny, 0.0), (0.0, -0.0)]:
        convert(device, rng, family, values, dtype, scale=scale, bias=bias)
    shape = (values.size // ROW + 2, ROW)
    scale = random_bits(rng, shape, work)
    products = oracle.scaled(np.resize(values, shape), scale, None, work)
    nearby = oracle.bits(products) + random_bits(rng, products.size, np.dtype("u1"))
    for bias in (random_bits(rng, ROW, work), -nearby.view(work).reshape(shape)):
        convert(device, rng, family, values, dtype, scale=scale, bias=bias)


def layouts(device: vk.Device, rng: Rng, src: np.dtype, dtype: np.dtype, count: int = 25) -> None:
    for _ in range(count):
        shape = random_shape(rng, 300_000 // dtype.itemsize)
        kept = [1 if rng.random() < 0.1 else extent for extent in shape]
        dst, source = Twin.random(device, rng, shape, dtype), Twin.random(device, rng, kept, src)
        vk.copyto(dst.device, source.device, "unsafe")
        dst.host[...] = source.host if src == dtype else oracle.cast(source.host, dtype)
        dst.verify(any_nan=src != dtype)


def channel_scales(device: vk.Device, rng: Rng, src: np.dtype, dtype: np.dtype) -> None:
    for _ in range(12):
        shape = random_shape(rng, 150_000, max_rank=4)
        dst, source = Twin.random(device, rng, shape, dtype), Twin.random(device, rng, shape, src)
        scale, bias = (
            rng.standard_normal([n if rng.random() < 0.4 else 1 for n in shape]) for _ in range(2)
        )
        vk.copyto(dst.device, source.device, scale=scale, bias=vk.asarray(bias, device=device))
        dst.host[...] = oracle.scaled(source.host, scale, bias, dtype)
        dst.verify(any_nan=True)


def reshapes(device: vk.Device, rng: Rng) -> None:
    for _ in range(20):
        shape = random_shape(rng, 20_000)
        dst = Twin.random(device, rng, shape, dtypes.FLOAT32)
        src = Twin.random(device, rng, rng.permutation(shape).tolist(), np.dtype("i2"))
        vk.copyto(dst.device, src.device, reshape=True)
        dst.host[...] = src.host.reshape(shape)
        dst.verify()


def joins(device: vk.Device, rng: Rng, types: list[np.dtype]) -> None:
    dtype = np.result_type(*types)
    for count, widest, size in [(2, 300, 500), (30, 40, 300), (3, 1, 140_000), (5, 4, 20_000)]:
        for rough in (False, True):
            shape = list(random_shape(rng, size, max_rank=3)) if widest > 4 else [size // 7, 7]
            axis = int(rng.integers(len(shape) + 1)) if widest > 4 else 2
            widths = rng.integers(0 if rough else 1, widest + 1, count).tolist()
            make = Twin.random if rough else Twin
            inputs = [
                make(device, rng, [*shape[:axis], n, *shape[axis:]], types[i % len(types)])
                for i, n in enumerate(widths)
            ]
            whole = [*shape[:axis], sum(widths), *shape[axis:]]
            dst = (make if widest > 4 else Twin)(device, rng, whole, dtype)
            vk.concatenate([each.device for each in inputs], axis, out=dst.device)
            with np.errstate(all="ignore"):
                np.concatenate([each.host for each in inputs], axis, out=dst.host)
            dst.verify(any_nan=len(types) > 1)


def gathers_and_scatters(device: vk.Device, rng: Rng, src: np.dtype, dtype: np.dtype) -> None:
    for index_type in ("i8", "i4", "u2", "i8", "u4", "i2"):
        shape = random_shape(rng, 20_000, max_rank=4)
        axis = int(rng.integers(len(shape)))
        extent = shape[axis]
        count = int(rng.integers(1, 2 * extent + 3))
        indices = rng.integers(-extent * (index_type[0] == "i"), extent, count).astype(index_type)
        on_device = vk.asarray(indices, device=device)
        chosen = [*shape[:axis], count, *shape[axis + 1 :]]

        table, rows = Twin.random(device, rng, shape, src), Twin.random(device, rng, chosen, dtype)
        vk.take(table.device, on_device, axis, out=rows.device)
        rows.host[...] = oracle.cast(np.take(table.host, indices, axis), dtype)
        rows.verify(any_nan=src != dtype)

        table, rows = Twin.random(device, rng, shape, dtype), Twin.random(device, rng, chosen, src)
        table.device[along(axis, on_device)] = rows.device
        converted = oracle.cast(rows.host, dtype)
        for position, index in enumerate(indices):
            table.host[along(axis, index)] = converted[along(axis, position)]
        table.verify(any_nan=src != dtype)


def aligned_transposes(device: vk.Device, rng: Rng, dtype: np.dtype) -> None:
    """Each side's fastest axis has whole packs, and every line starts at a sector."""
    side = 16 // dtype.itemsize
    for rank in (2, 2, 3, 4, 5):
        rows, columns = 2 * side * rng.integers(2, 11), side * rng.integers(2, 70 // rank)
        shape = (int(columns), *rng.integers(2, 4, rank - 2).tolist(), int(rows))
        dst, src = (
            Twin(device, rng, shape, dtype),
            Twin(device, rng, shape, dtype, range(rank)[::-1]),
        )
        key = tuple([slice(None, None, int(step)) for step in rng.choice([1, -1], rank)])
        dst.device[...] = src.device[key]
        dst.host[...] = src.host[key]
        dst.verify()


def as_if_large(device: vk.Device, rng: Rng, case: Callable[[vk.Device, Rng], None]) -> None:
    """Plans a small case as a large one: with tables or squares, and several tiles a group."""
    context, usual = device._context, device._context.tuning
    tiles = replace(usual.tiles, least_groups=2)
    transposes = replace(usual.transposes, least_groups=2, **LARGE_TRANSPOSES)
    context.tuning = replace(usual, small_copy_bytes=0, tiles=tiles, transposes=transposes)
    context.routes.clear()
    try:
        case(device, rng)
    finally:
        context.tuning = usual
        context.routes.clear()


def _all_cases() -> dict[str, Callable[[vk.Device, Rng], None]]:
    def pairs(*names: str) -> list[tuple[np.dtype, np.dtype]]:
        return [(np.dtype(a), np.dtype(b)) for a, b in map(str.split, names)]

    cases: dict[str, Any] = {"reshape": reshapes}
    for src in dtypes.castable():
        cases[f"cast contiguous {src}"] = partial(casts, src=src, family="contiguous")
        for family in ("strided", "tiled"):
            cases[f"cast {family} {src}"] = partial(casts, src=src, family=family, every=8)
    for name in ("float32", "float64", "bfloat16", "int32"):
        cases[f"saturate {name}"] = partial(saturating_casts, src=np.dtype(name))
    scaled = pairs("f4 f4", "f8 f8", "f4 f2", "u1 f2", "i8 f4", "f2 i2")
    for position, (src, dtype) in enumerate(scaled):
        for family in (
            FAMILIES if src == dtype or src.itemsize == 8 else [list(FAMILIES)[position % 3]]
        ):
            cases[f"scale {family} {src} {dtype}"] = partial(
                scales, family=family, src=src, dtype=dtype
            )
    for src, dtype in [*zip(SIZES, SIZES), *pairs("f4 f2", "u1 f4", "i8 f4")]:
        cases[f"layouts {src} {dtype}"] = partial(layouts, src=src, dtype=dtype)
        cases[f"index {src} {dtype}"] = partial(gathers_and_scatters, src=src, dtype=dtype)
        cases[f"join {src} {dtype}"] = partial(joins, types=list(dict.fromkeys([src, dtype])))
    for src, dtype in pairs("u1 f2", "f4 f8"):
        cases[f"channels {src} {dtype}"] = partial(channel_scales, src=src, dtype=dtype)
    for name in [name for name in cases if name.startswith(("layouts", "channels", "scale tiled"))]:
        cases[f"large {name}"] = partial(as_if_large, case=cases[name])
    for dtype in SIZES:
        cases[f"large squares {dtype}"] = partial(
            as_if_large, case=partial(aligned_transposes, dtype=dtype)
        )
    return cases | block_cases() | numpy_cases()


CASES = _all_cases()


def run_case(name: str, device: vk.Device, seed: int = 0) -> None:
    CASES[name](device, np.random.default_rng([zlib.crc32(name.encode()), seed]))
