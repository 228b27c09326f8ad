"""What the benchmark can time on the device, described apart from any library."""

import sys
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from bench import ggml_encoder
from vkcopy.check import oracle
from vkcopy.check.blocks import dequantized
from vkcopy.core.formats import block_format

SECTOR = 32
CHECKED_ELEMENTS = 10_000


@cache
def _noise(dtype: str) -> np.ndarray:
    rng, count = np.random.default_rng(0), (1 << 20) + 7
    if np.dtype(dtype).kind in "iu":
        return rng.integers(0, 1 << 31, count).astype(dtype)
    return (rng.standard_normal(count, np.float32) * 8).astype(dtype)


_host_buffers: dict[str, np.ndarray] = {}


def host_buffer(dtype: str, size: int) -> np.ndarray:
    """At least `size` random values. All cases of a type view the same ones."""
    if dtype not in _host_buffers or _host_buffers[dtype].size < size:
        noise = _noise(dtype)
        bits = np.tile(noise.view(np.uint8), size * 5 // 4 // noise.size + 1)
        _host_buffers[dtype] = bits.view(dtype)
    return _host_buffers[dtype]


@dataclass(frozen=True)
class Source:
    """`buffer[start:].reshape(shape)[key].transpose(axes)`"""

    shape: tuple[int, ...]
    dtype: str = "float32"
    axes: tuple[int, ...] | None = None
    key: tuple[slice, ...] = ()
    start: int = 0

    @property
    def end(self) -> int:
        return self.start + prod(self.shape)

    @property
    def order(self) -> tuple[int, ...]:
        return self.axes or tuple(range(len(self.shape)))

    def view(self, buffer):
        return buffer[self.start : self.end].reshape(self.shape)[self.key].transpose(self.order)

    def host(self) -> np.ndarray:
        return self.view(host_buffer(self.dtype, self.end))

    @property
    def bytes_read(self) -> int:
        """Where a slice skips bytes, those of the sectors that it touches."""
        view = self.host()
        if not self.key:
            return view.nbytes
        steps = sorted((abs(s), n) for s, n in zip(view.strides, view.shape) if n > 1)
        span = view.itemsize
        while steps and steps[0][0] - span < SECTOR:
            stride, extent = steps.pop(0)
            span += (extent - 1) * stride
        first = np.lib.array_utils.byte_bounds(view)[0] - host_buffer(self.dtype, 0).ctypes.data
        starts = np.bincount([first % SECTOR], minlength=SECTOR)
        for stride, extent in steps:
            shifts = np.bincount(np.arange(extent) * stride % SECTOR, minlength=SECTOR)
            starts = sum(np.roll(starts, shift) * count for shift, count in enumerate(shifts))
        return int(starts @ (-(-(np.arange(SECTOR) + span) // SECTOR))) * SECTOR


@dataclass(frozen=True)
class Copy:
    name: str
    src: Source
    to: str | None = None
    scale: float | tuple[float, ...] | None = None  # a tuple has one value for each of axis 1
    bias: float | tuple[float, ...] | None = None

    @property
    def dtype(self) -> str:
        return self.to or self.src.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.src.host().shape

    @property
    def bytes_read(self) -> int:
        return self.src.bytes_read

    def factors(self) -> list:
        tail = (1,) * (len(self.shape) - 2)
        return [
            np.float32(each).reshape(-1, *tail) if isinstance(each, tuple) else each
            for each in (self.scale, self.bias)
        ]

    def expected(self, at: tuple) -> np.ndarray:
        values = self.src.host()[at]
        if self.scale is None:
            return oracle.cast(values, np.dtype(self.dtype))
        factors = [f if f is None else np.broadcast_to(f, self.shape)[at] for f in self.factors()]
        return oracle.scaled(values, *factors, np.dtype(self.dtype))


@dataclass(frozen=True)
class Join:
    name: str
    inputs: tuple[Source, ...]
    axis: int

    @property
    def dtype(self) -> str:
        return self.inputs[0].dtype

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.inputs[0].host().shape)
        shape[self.axis] = sum(each.host().shape[self.axis] for each in self.inputs)
        return tuple(shape)

    @property
    def bytes_read(self) -> int:
        return sum(each.bytes_read for each in self.inputs)

    def expected(self, at: tuple) -> np.ndarray:
        result, start = np.empty(len(at[0]), self.dtype), 0
        for view in (each.host() for each in self.inputs):
            own = (at[self.axis] >= start) & (at[self.axis] < start + view.shape[self.axis])
            index = [each[own] for each in at]
            index[self.axis] -= start
            result[own] = view[tuple(index)]
            start += view.shape[self.axis]
        return result


@dataclass(frozen=True)
class Rows:
    """Gathers or scatters all rows of a matrix, in a random order."""

    name: str
    src: Source
    scatter: bool
    to: str | None = None

    dtype, shape, bytes_read = Copy.dtype, Copy.shape, Copy.bytes_read

    def indices(self) -> np.ndarray:
        return np.random.default_rng(1).permutation(self.shape[0])

    def expected(self, at: tuple) -> np.ndarray:
        rows = np.argsort(self.indices()) if self.scatter else self.indices()
        return oracle.cast(self.src.host()[rows[at[0]], at[1]], np.dtype(self.dtype))


@dataclass(frozen=True)
class Blocks:
    """Encodes `values`, or decodes random blocks to its shape and type."""

    name: str
    values: Source
    qtype: str
    encode: bool

    @property
    def form(self):
        return block_format(self.qtype)

    @property
    def blocks(self) -> Source:
        *outer, length = self.values.shape
        return Source((*outer, length // self.form.length * self.form.nbytes), "uint8")

    @property
    def src(self) -> Source:
        return self.values if self.encode else self.blocks

    @property
    def dtype(self) -> str:
        return (self.blocks if self.encode else self.values).dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.blocks if self.encode else self.values).shape

    bytes_read = Copy.bytes_read

    def expected(self, at: tuple) -> np.ndarray:
        unit, new_unit = self.form.length, self.form.nbytes
        unit, new_unit = (unit, new_unit) if self.encode else (new_unit, unit)
        src = self.src.host()
        chosen = src.reshape(*src.shape[:-1], -1, unit)[(*at[:-1], at[-1] // new_unit)]
        convert = ggml_encoder.quantize if self.encode else dequantized
        result = convert(chosen, self.form)[np.arange(len(chosen)), at[-1] % new_unit]
        return oracle.cast(result, np.dtype(self.dtype))


Case = Copy | Join | Rows | Blocks


def traffic(case: Case) -> int:
    return case.bytes_read + prod(case.shape) * np.dtype(case.dtype).itemsize


def check_output(case: Case, output, exactly: bool) -> None:
    """Compares the first, the last and random elements of any library's output with the CPU's.

    Peers fuse a scale with its bias, so theirs need only be close.
    """
    size = prod(case.shape)
    places = np.append(
        np.random.default_rng(2).integers(size, size=CHECKED_ELEMENTS), [0, size - 1]
    )
    expected = case.expected(np.unravel_index(places, case.shape))
    flat = output.reshape(-1)
    if hasattr(flat, "cpu"):  # PyTorch indexes few of its narrow types, and NumPy takes none
        rows = flat.view(sys.modules["torch"].uint8).reshape(size, -1)
        actual = rows[places].cpu().numpy().view(expected.dtype).ravel()
    else:
        actual = np.asarray(flat[places])
    if exactly:
        oracle.require_same(actual, expected, any_nan=True)
    else:
        np.testing.assert_allclose(actual.astype("f8"), expected.astype("f8"), 2e-3, 2e-3)
