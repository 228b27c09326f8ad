"""Runs users' own compute shaders on arrays."""

import os
import struct
import weakref
from collections.abc import Sequence
from math import prod
from operator import gt
from pathlib import Path
from typing import Any

from vkcopy.array import Array
from vkcopy.core.layout import ShapeLike, as_integers
from vkcopy.errors import DeviceError
from vkcopy.ops import arguments
from vkcopy.runtime import spirv as spirv_info
from vkcopy.runtime.commands import Launch
from vkcopy.runtime.context import Context


class Kernel:
    """A SPIR-V compute shader, given as bytes or as a path, that runs in order with the rest.

    Its push constants are each array's 8-byte address, reads then writes, followed by `push`.
    """

    def __init__(self, spirv: bytes | str | os.PathLike, *, strided: bool = False) -> None:
        is_path = isinstance(spirv, str | os.PathLike)
        self._spirv = Path(spirv).read_bytes() if is_path else bytes(memoryview(spirv))  # type: ignore[arg-type]
        self._needs = spirv_info.inspect(self._spirv)
        self._strided = strided
        self._algorithms: weakref.WeakKeyDictionary[Context, Any] = weakref.WeakKeyDictionary()

    def __call__(
        self,
        groups: ShapeLike,
        reads: Sequence[Array] = (),
        writes: Sequence[Array] = (),
        push: bytes = b"",
        *,
        strided: bool = False,
    ) -> None:
        """Dispatches one to three counts of groups. The shader may also read what it writes."""
        reads, writes = list(reads), list(writes)
        arrays = reads + writes
        device = arguments.device_of(arrays)
        for array in arrays:
            if not isinstance(array, Array):
                raise TypeError(f"a kernel takes Arrays, not {type(array).__name__}")
            if array.device is not device:
                raise ValueError("a kernel's arrays must be on one device")
            if not (strided or self._strided or array.layout.c_contiguous):
                raise ValueError("an array is not C-contiguous; copy it, or pass strided=True")
        for array in writes:
            arguments.destination(array)

        grid = as_integers(groups)
        limits = device.info.max_group_counts
        if not 1 <= len(grid) <= 3 or not all(0 <= n <= most for n, most in zip(grid, limits)):
            raise ValueError(f"groups must be one to three counts within {limits}, not {grid}")
        constants = struct.pack(f"<{len(arrays)}Q", *[a.address for a in arrays])
        constants += bytes(memoryview(push))
        room = device.limits.push_bytes
        if len(constants) > room:
            raise ValueError(f"{len(constants)} bytes of push constants; the device takes {room}")
        if len(constants) < self._needs.push_bytes:
            raise ValueError(
                f"the arrays and `push` make {len(constants)} bytes of push constants, "
                f"but the shader has one at byte {self._needs.push_bytes - 1}"
            )

        x, y, z = (*grid, 1, 1)[:3]
        traffic = sum(array.nbytes for array in arrays)
        launch = Launch(self._algorithm(device), (x, y, z), (), b"", traffic, None)
        spans = ([array.span for array in each if array.size] for each in (reads, writes))
        device.target().run([(launch, constants.ljust(room, b"\0"))], *spans, arrays)  # type: ignore[call-arg]

    def _algorithm(self, device: Context) -> Any:
        if device not in self._algorithms:
            if missing := self._needs.features - set(device.info.features):
                names = ", ".join(sorted(missing))
                raise DeviceError(
                    f"the shader needs {names}, which is not on for {device.info.name}"
                )
            shape, largest = self._needs.group_shape, device.info.max_group_shape
            if prod(shape) > device.limits.group_size or any(map(gt, shape, largest)):
                raise DeviceError(
                    f"the shader's groups are {shape}; the device allows {largest}, "
                    f"and {device.limits.group_size} invocations in all"
                )
            self._algorithms[device] = device.compile(self._spirv, (), device.limits.push_bytes)
        return self._algorithms[device]
