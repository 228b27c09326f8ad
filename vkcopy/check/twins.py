"""A random view that exists on the device and on the host, with guard bytes all around it."""

from collections.abc import Sequence
from math import prod

import numpy as np

import vkcopy as vk
from vkcopy.check.oracle import require_same
from vkcopy.check.samples import Rng, random_bits

GUARD_BYTES = 64


class Twin:
    """`device` and `host` are the same view of two buffers that start with the same bytes.

    Apply an operation to each, then `verify`. `order` lists the axes from slowest to fastest;
    `rough` adds steps, reversals, padding and a misaligned start.
    """

    def __init__(
        self,
        device: vk.Device,
        rng: Rng,
        shape: Sequence[int],
        dtype: np.dtype,
        order: Sequence[int] | None = None,
        rough: bool = False,
    ) -> None:
        dtype = np.dtype(dtype)
        strides, step, start = [0] * len(shape), 1, GUARD_BYTES // dtype.itemsize
        for axis in reversed(range(len(shape)) if order is None else order):
            stride = step * (int(rng.choice([1, 1, 1, 1, 2, 3, -1, -2])) if rough else 1)
            strides[axis] = stride * dtype.itemsize
            start -= min(stride, 0) * max(shape[axis] - 1, 0)
            step = abs(stride) * max(shape[axis], 1) + (
                int(rng.choice([0, 0, 1, 5])) if rough else 0
            )
        lead = int(rng.integers(0, 17)) if rough else 0
        self._host = random_bits(rng, step + lead + 2 * GUARD_BYTES // dtype.itemsize, dtype)
        self._device = vk.asarray(self._host, device=device)
        offset = (start + lead) * dtype.itemsize if prod(shape) else 0
        self.host: np.ndarray = np.ndarray(shape, dtype, self._host.view(np.uint8), offset, strides)
        self.device = vk.as_strided(self._device, shape, strides, offset)

    @classmethod
    def random(cls, device: vk.Device, rng: Rng, shape: Sequence[int], dtype: np.dtype) -> "Twin":
        order = rng.permutation(len(shape)).tolist() if rng.random() < 0.7 else None
        return cls(device, rng, shape, dtype, order, rough=rng.random() < 0.6)

    def fill(self, values: np.ndarray) -> "Twin":
        self.host[...] = values
        vk.copyto(self._device, self._host)
        return self

    def verify(self, any_nan: bool = False) -> None:
        """Checks the view and every byte around it."""
        actual = self._device.numpy()
        if any_nan:
            start = self.host.ctypes.data - self._host.ctypes.data
            layout = (
                self.host.shape,
                actual.dtype,
                actual.view(np.uint8),
                start,
                self.host.strides,
            )
            view: np.ndarray = np.ndarray(*layout)
            require_same(view, self.host, any_nan=True)
            view[...] = self.host
        require_same(actual, self._host)


def random_shape(rng: Rng, max_size: int, max_rank: int = 6) -> tuple[int, ...]:
    """A mix of short, odd and long extents."""
    shape = []
    for _ in range(rng.integers(1, max_rank + 1)):
        extent = int(rng.choice([1, 2, 3, 4, 5, 7, 8, 16, 17, 31, 64, 65, 130, 259, 1000]))
        shape.append(min(extent, max(1, max_size)))
        max_size //= shape[-1]
    return tuple(rng.permutation(shape).tolist())
