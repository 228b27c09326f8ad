"""Lends an array's memory to CUDA's libraries."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from vkcopy.engine.calls import finish_for_export
from vkcopy.engine.view import View
from vkcopy.interop import dlpack
from vkcopy.interop.cuda.bridge import Loan, bridge_of
from vkcopy.runtime.storage import LOCK


class CudaView:
    """An array's memory, shape and strides for CUDA. It and its consumers keep the memory alive."""

    def __init__(self, array: View) -> None:
        bridge, storage = bridge_of(array._context), array._storage
        self._array = array
        self._ordinal = bridge.ordinal
        self._pointer = bridge.pointer(storage, array._address)
        self._mapping = storage.slab.cuda
        with LOCK:
            loan = storage.handover = storage.handover or Loan(bridge, storage)
            assert isinstance(loan, Loan)
            loan.borrowers.add(self)
            bridge.loans.add(loan)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        layout = self._array._layout
        if layout.dtype.isbuiltin != 1:
            # Consumers then turn to DLPack, which has these types.
            raise AttributeError(f"the CUDA array interface cannot name {layout.dtype}")
        return self._interface(layout.dtype.str) | {"stream": None}  # no work is pending on it

    def _interface(self, typestr: str) -> dict[str, Any]:
        layout = self._array._layout
        strides = None if layout.c_contiguous else layout.strides
        data = self._pointer, False
        return {
            "shape": layout.shape,
            "typestr": typestr,
            "data": data,
            "strides": strides,
            "version": 3,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._ordinal

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Any `stream` will do, as none of our work on shared memory is ever left pending."""
        array: Any = self._array
        if dl_device and tuple(dl_device) != self.__dlpack_device__():
            return array.__dlpack__(max_version=max_version, dl_device=dl_device, copy=copy)
        shared, layout = lend(array.copy()) if copy else self, array._layout
        if layout.low and not copy:
            raise BufferError("DLPack's consumers cannot all take negative strides; copy the array")
        bits = SimpleNamespace(
            held=shared, __array_interface__=shared._interface(f"V{layout.itemsize}")
        )
        return dlpack.export(
            np.asarray(bits).view(layout.dtype), max_version, bool(copy), self.__dlpack_device__()
        )


def lend(array: View) -> CudaView:
    bridge_of(array._context)
    if not array._aligned:
        raise BufferError("CUDA's libraries need elements at aligned addresses; copy the array")
    finish_for_export(array)
    return CudaView(array)
