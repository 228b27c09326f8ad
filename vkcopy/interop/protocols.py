"""The ways out of an `Array`: to Python's numbers, NumPy, DLPack, CUDA and other processes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from vkcopy.core import dtypes
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import call
from vkcopy.engine.refs import Ref
from vkcopy.engine.view import View
from vkcopy.errors import DeviceError
from vkcopy.interop import dlpack
from vkcopy.ops.arguments import context_of, destination, result_ref
from vkcopy.runtime import recording

if TYPE_CHECKING:
    from vkcopy.interop.cuda import CudaView
    from vkcopy.interop.external import ExternalMemory

PRINTED_ELEMENTS = 1000


def _download(b: Builder, out: Ref, src: Ref) -> None:
    dtypes.check_cast(out.layout.dtype, src.layout.dtype, "same_kind")
    copies.copy(b, result_ref(b, out, src.shape, src.layout.dtype), src)


class Exchangeable(View):
    __slots__ = ()

    def numpy(self, out: np.ndarray | None = None, *, progress: bool = False) -> np.ndarray:
        """Downloads the array.

        Args:
            out: An array of the same shape to fill, in place of a new C-contiguous one.
            progress: Shows a bar while it streams.
        """
        if out is None:
            out = np.empty(self._layout.shape, self._layout.dtype)
            return call(self._storage.pool.context, _download, (), [out, self], progress)
        dst = destination(out, True)
        call(context_of(dst, self), _download, (), [dst, self], progress)
        return out

    def item(self, *args: Any) -> Any:
        """A Python number: the only element, or the one at a flat or a full index."""
        if args:
            key = args[0] if len(args) == 1 else args
            key = (
                key
                if isinstance(key, tuple)
                else np.unravel_index(range(self._layout.size)[key], self._layout.shape)
            )
            return self[(*key, ...)].item()  # type: ignore[index]
        if self._layout.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def cuda(self) -> CudaView:
        """The same memory for PyTorch, CuPy and JAX, through DLPack or the CUDA array interface.

        It raises `DeviceError` where there is no CUDA for this GPU, and `BufferError` for a
        read-only view.
        """
        from vkcopy.interop.cuda import lend

        return lend(self)

    def export(self) -> ExternalMemory:
        """Waits for an array from `empty(..., shared=True)`, and describes its memory."""
        from vkcopy.interop.external import export

        return export(self)

    def __eq__(self, other: object) -> Any:
        """Compares on the host, as NumPy does."""
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    def __contains__(self, value: object) -> bool:
        return value in self.numpy()

    def __bool__(self) -> bool:
        if self._layout.size != 1:
            raise ValueError("the truth value of an array is ambiguous unless it has one element")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self._layout.shape or not dtypes.is_integer(self._layout.dtype):
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return self.item()

    def __format__(self, spec: str) -> str:
        if self._layout.shape:
            return object.__format__(self, spec)
        value = self.numpy()[()]
        return format(value if value.dtype.isbuiltin == 1 or not spec else float(value), spec)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("an array on a device cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __array_function__(
        self, function: Callable, types: Collection[type], args: tuple, kwargs: dict[str, Any]
    ) -> Any:
        from vkcopy.interop.numpy_functions import dispatch

        return dispatch(function, types, args, kwargs)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        from vkcopy.interop import array_api

        if api_version is not None and api_version not in array_api.VERSIONS:
            raise ValueError(f"version {api_version!r} of the array API standard is not supported")
        return array_api

    def __dlpack_device__(self) -> tuple[int, int]:
        """The CPU, where the exported copy lies."""
        return dlpack.CPU, 0

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a copy on the CPU. `cuda` shares the memory itself."""
        if copy is False or (dl_device and operator.index(dl_device[0]) != dlpack.CPU):
            raise BufferError("an Array can only be exported as a copy on the CPU; see Array.cuda")
        if stream is not None:
            raise ValueError("the exported copy lies on the CPU, which has no streams")
        return dlpack.export(self.numpy(), max_version, copied=True)

    def __repr__(self) -> str:
        own, context = self._layout, self._context
        summary = f"shape={own.shape}, dtype={own.dtype}, device={context.info.name!r}"
        if own.size > PRINTED_ELEMENTS or recording.current():
            return f"Array({summary})"
        try:
            context.queue.wait()
            if context.faults.is_marked(self._storage.lease):  # that is for a download to raise
                return f"Array({summary})"
            values = np.array2string(self.numpy(), separator=", ", prefix="Array(")
        except DeviceError:
            return f"Array({summary})"
        return f"Array({values}, {summary})"
