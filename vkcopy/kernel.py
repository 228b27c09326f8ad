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
from vkcopy.core.layout import Shape, ShapeLike, as_integers
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import call
from vkcopy.engine.refs import Place, Ref
from vkcopy.errors import DeviceError
from vkcopy.ops.arguments import context_of
from vkcopy.runtime import spirv as spirv_info
from vkcopy.runtime.commands import Launch
from vkcopy.runtime.context import Context


class Kernel:
    """A SPIR-V compute shader that runs in order with the rest.

    Its push constants are each array's 8-byte address, reads then writes, followed by `push`.

    Args:
        spirv: The module's bytes, or its path.
        strided: Accepts arrays that are not C-contiguous, in every call.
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
        """Dispatches the shader.

        Args:
            groups: One to three counts of groups.
            reads: The arrays that it only reads.
            writes: The arrays that it writes, and may read too.
            push: The push constants that follow the addresses.
            strided: Accepts arrays that are not C-contiguous.
        """
        reads, writes, push = list(reads), list(writes), bytes(memoryview(push))
        arrays = reads + writes
        context = context_of(*arrays)
        for array in arrays:
            if not isinstance(array, Array):
                raise TypeError(f"a kernel takes Arrays, not {type(array).__name__}")
            if array._context is not context:
                raise ValueError("a kernel's arrays must be on one device")
        if not all([a._writable and not a._layout.overlaps_itself for a in writes]):
            raise ValueError("assignment destination is read-only")
        words = memoryview(push + bytes(-len(push) % 8)).cast("Q").tolist()
        options = as_integers(groups), len(reads), len(push), bool(strided or self._strided)
        call(context, self._route, options, [None, *arrays, *words])

    def _route(self, b: Builder, _: None, *rest: Any) -> None:
        *refs, grid, read_count, push_bytes, strided = rest
        arrays: list[Ref] = [each for each in refs if each.place is not Place.WORD]
        if not (strided or all(each.layout.c_contiguous for each in arrays)):
            raise ValueError("an array is not C-contiguous; copy it, or pass strided=True")
        self._check(b.context, grid, 8 * len(arrays) + push_bytes)

        step = b.step(*arrays[read_count:])
        b.touch(step, *arrays[:read_count])
        step.traffic = sum(each.layout.nbytes for each in arrays)
        launch = Launch(self._algorithm(b.context), (*grid, 1, 1)[:3], step.traffic)
        bind = struct.Struct(f"<{len(refs)}Q").pack
        padding = bytes(b.context.limits.push_bytes - 8 * len(refs))
        step.calls.append((launch, bind, lambda slots: slots[1:], padding))

    def _check(self, context: Context, grid: Shape, push_bytes: int) -> None:
        limits, room = context.capabilities.max_group_counts, context.limits.push_bytes
        if not 1 <= len(grid) <= 3 or not all(0 <= n <= most for n, most in zip(grid, limits)):
            raise ValueError(f"groups must be one to three counts within {limits}, not {grid}")
        if push_bytes > room:
            raise ValueError(f"{push_bytes} bytes of push constants; the device takes {room}")
        if push_bytes < self._needs.push_bytes:
            raise ValueError(
                f"the arrays and `push` make {push_bytes} bytes of push constants, "
                f"but the shader has one at byte {self._needs.push_bytes - 1}"
            )

    def _algorithm(self, context: Context) -> Any:
        if context not in self._algorithms:
            able, limits = context.capabilities, context.limits
            if missing := self._needs.features - set(able.features):
                names = ", ".join(sorted(missing))
                raise DeviceError(
                    f"the shader needs {names}, which is not on for {context.info.name}"
                )
            shape, largest = self._needs.group_shape, able.max_group_shape
            if prod(shape) > limits.group_size or any(map(gt, shape, largest)):
                raise DeviceError(
                    f"the shader's groups are {shape}; the device allows {largest}, "
                    f"and {limits.group_size} invocations in all"
                )
            self._algorithms[context] = context.programs.compile(self._spirv, (), limits.push_bytes)
        return self._algorithms[context]
