"""The sets of cases that run on the device."""

import csv
from itertools import product
from math import prod
from pathlib import Path

import numpy as np

import vkcopy as vk
from bench.cases import Blocks, Case, Copy, Join, Rows, Source
from vkcopy.core import dtypes
from vkcopy.core.formats import FORMATS

SQUARE = (8192, 8192)
ROOFLINE = Copy("f32 (8192,8192)", Source(SQUARE))
COMMON_TYPES = ("float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int32", "uint8")
ALL, REVERSED = slice(None), slice(None, None, -1)


def short(dtype: str) -> str:
    for long, brief in (("float8_", ""), ("float", "f"), ("uint", "u"), ("int", "i")):
        dtype = dtype.replace(long, brief)
    return dtype


def copy(shape, dtype="float32", axes=None, to=None, key=(), label="", **factors) -> Copy:
    types = short(dtype) + (f" -> {short(to)}" if to else "")
    parts = [str(each).replace(" ", "") for each in (shape, axes) if each]
    name = f"{types} {' axes '.join(parts)} {label}".strip()
    return Copy(name, Source(shape, dtype, axes, key), to, **factors)


def join(label, count, shape, axis, dtype="float32", axes=None) -> Join:
    inputs = tuple(Source(shape, dtype, axes, start=i * prod(shape)) for i in range(count))
    return Join(f"{count} x {short(dtype)} {str(shape).replace(' ', '')} {label}", inputs, axis)


def dense(seed: int) -> list[Case]:
    return [
        ROOFLINE,
        copy(SQUARE, to="float16"),
        copy(SQUARE, label="scaled", scale=1.1),
        copy((3072, 512), to="float16"),
        copy((2, 512, 8192), axes=(1, 0, 2)),
        copy((2, 512, 3072), axes=(1, 0, 2)),
    ]


def layout(seed: int) -> list[Case]:
    return [
        copy(SQUARE, axes=(1, 0)),
        copy(SQUARE, "float16", (1, 0)),
        copy((16384, 16384), "uint8", (1, 0)),
        copy((8191, 8193), axes=(1, 0)),
        copy(SQUARE, axes=(1, 0), to="float16"),
        copy((64, 3, 512, 512), axes=(0, 2, 3, 1)),
        copy((64, 256, 64, 64), "float16", (0, 2, 3, 1)),
        copy((64, 512, 512, 3), axes=(0, 3, 1, 2)),
        copy((64, 1080, 1920, 3), "uint8", (0, 3, 1, 2), "float16"),
        copy((8, 4096, 32, 128), "float16", (0, 2, 1, 3)),
        copy((64, 64, 128, 128), axes=(3, 2, 1, 0)),
        copy((24, 20, 16, 28, 12, 24), axes=(4, 1, 5, 0, 3, 2)),
    ]


def frames(seed: int) -> list[Case]:
    factors = {"scale": (0.0171, 0.0175, 0.0174), "bias": (-2.118, -2.036, -1.804)}
    key, label = (ALL, ALL, ALL, REVERSED), "BGR, normalised"
    return [
        copy((64, 1080, 1920, 3), "uint8", (0, 3, 1, 2), "float16", key, label, **factors),
        copy((500, 299, 299, 3), "uint8", (0, 3, 1, 2), "float32", key, label, **factors),
        copy((64, 3, 720, 1280), "uint8", None, "float16", label="normalised", **factors),
    ]


def joins(seed: int) -> list[Case]:
    return [
        join("last axis", 2, (4096, 8192), 1),
        join("first axis", 2, (4096, 8192), 0),
        join("last axis", 2, (8192, 4095), 1, "float16"),
        join("stacked", 3, (4096, 4096, 1), 2),
        join("stacked", 3, (8192, 8192, 1), 2, "uint8"),
        join("transposed, last axis", 2, (8192, 4096), 1, axes=(1, 0)),
        copy(SQUARE, "float16", key=(slice(1, None), slice(3, None)), label="[1:, 3:]"),
        join("last axis", 1000, (64, 128), 1),
    ]


def rows(seed: int) -> list[Case]:
    return [
        Rows(
            f"{verb} {short(dtype)} rows of {width}",
            Source(((1 << 26) // width, width), dtype),
            verb == "scatter",
        )
        for verb in ("gather", "scatter")
        for dtype, width in (("float32", 64), ("float32", 100), ("float16", 512), ("float32", 4099))
    ]


def ttc57(dtype: str):
    def cases(seed: int) -> list[Case]:
        lines = Path(__file__).with_name("ttc57.csv").read_text().splitlines()
        table = csv.DictReader(line for line in lines if not line.startswith("#"))
        pairs = ([tuple(map(int, row[key].split())) for key in ("shape", "axes")] for row in table)
        return [copy(shape, dtype, axes) for shape, axes in pairs]

    return cases


def random(seed: int) -> list[Case]:
    rng = np.random.default_rng(seed)
    cases: list[Case] = []
    while len(cases) < 40:
        dtype = str(rng.choice(["uint8", "float16", "float32", "float64"]))
        rank, size = int(rng.integers(2, 9)), 2 ** rng.uniform(26, 29) / np.dtype(dtype).itemsize
        shape = np.maximum(2, np.round(size ** rng.dirichlet([1.5] * rank))).astype(int).tolist()
        options = [ALL] * 12 + [slice(1, None), slice(None, -1), slice(None, None, 2), REVERSED]
        key = tuple(options[i] for i in rng.integers(len(options), size=rank))
        kept = prod(len(range(n)[part]) for n, part in zip(shape, key)) * np.dtype(dtype).itemsize
        if kept >= 64 << 20 and prod(shape) * np.dtype(dtype).itemsize <= 512 << 20:
            parts = (
                f"{p.start or ''}:{p.stop or ''}" + (f":{p.step}" if p.step else "") for p in key
            )
            label = f"[{','.join(parts)}]" * any(part != ALL for part in key)
            axes = tuple(rng.permutation(rank).tolist())
            cases.append(copy(tuple(shape), dtype, axes, key=key, label=label))
    return cases


def large(seed: int) -> list[Case]:
    """Past 2^31 elements, so in several dispatches."""
    shape, key = (61440, 65536), (slice(1, None), slice(3, None))
    cases: list[Case] = [
        copy(shape, "uint8"),
        copy(shape, "uint8", (1, 0)),
        copy(shape, "uint8", key=key, label="[1:, 3:]"),
    ]
    return cases if vk.default_device().max_array_bytes >= prod(shape) else []


def casts(seed: int) -> list[Case]:
    return [copy(SQUARE, a, to=b) for a, b in product(COMMON_TYPES, repeat=2) if a != b]


def other_casts(seed: int) -> list[Case]:
    pairs = product([dtype.name for dtype in dtypes.castable()], repeat=2)
    return [copy(SQUARE, a, to=b) for a, b in pairs if a != b and not {a, b} <= set(COMMON_TYPES)]


def decode(seed: int) -> list[Case]:
    return [
        Blocks(f"{form.name} -> {short(dtype)}", Source(SQUARE, dtype), form.name, False)
        for dtype in ("float32", "float16", "bfloat16")
        for form in FORMATS
    ]


def encode(seed: int) -> list[Case]:
    return [
        Blocks(f"{short(dtype)} -> {form.name}", Source(SQUARE, dtype), form.name, True)
        for dtype in ("float32", "float16", "bfloat16")
        for form in FORMATS
        if form.encodable
    ]


SETS = {
    "dense": dense,
    "layout": layout,
    "frames": frames,
    "join": joins,
    "rows": rows,
    "ttc57-f32": ttc57("float32"),
    "ttc57-f16": ttc57("float16"),
    "ttc57-u8": ttc57("uint8"),
    "random": random,
    "random+1": lambda seed: random(seed + 1),
    "random+2": lambda seed: random(seed + 2),
    "large": large,
    "casts": casts,
    "other-casts": other_casts,
    "decode": decode,
    "encode": encode,
}
