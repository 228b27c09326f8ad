"""Shares an allocation with other programs and processes, as an opaque file descriptor."""

from __future__ import annotations

import os
import weakref
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.layout import Shape, as_integers, as_shape, make_layout
from vkcopy.device import DeviceLike, resolve
from vkcopy.engine.calls import finish_for_export
from vkcopy.engine.view import View
from vkcopy.errors import DeviceError
from vkcopy.runtime.storage import Kind

if TYPE_CHECKING:
    from vkcopy.array import Array


@dataclass(eq=False)
class ExternalMemory:
    """An array's memory for another program. It can be sent through a `multiprocessing` queue.

    Attributes:
        fd: An opaque descriptor of the allocation. This object owns it, and closes it when it is
            closed or dropped.
        allocation_bytes: The size of the allocation.
        offset: The bytes from its start to the first element.
        shape, strides, dtype: Those of the array, with strides in bytes.
        device_uuid, driver_uuid: Vulkan's. Only a device with the same two can import it.
    """

    fd: int
    allocation_bytes: int
    offset: int
    shape: Shape
    strides: Shape
    dtype: np.dtype
    device_uuid: bytes
    driver_uuid: bytes

    def __post_init__(self) -> None:
        from multiprocessing.reduction import ForkingPickler  # slow to import

        self._close = weakref.finalize(self, os.close, self.fd)
        ForkingPickler.register(ExternalMemory, _reduce)

    def close(self) -> None:
        """Closes the descriptor. Arrays that were made from it stay valid."""
        self._close()
        self.fd = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple:
        raise TypeError("an ExternalMemory holds a descriptor, which only multiprocessing can send")


def _open_fd(memory: ExternalMemory) -> int:
    if memory.fd < 0:
        raise ValueError("the ExternalMemory is closed")
    return memory.fd


def _reduce(memory: ExternalMemory) -> tuple:
    from multiprocessing.reduction import DupFd

    return _rebuild, (
        DupFd(_open_fd(memory)),
        *[getattr(memory, f.name) for f in fields(memory)[1:]],
    )


def _rebuild(descriptor: Any, *rest: Any) -> ExternalMemory:
    return ExternalMemory(descriptor.detach(), *rest)


def export(array: View) -> ExternalMemory:
    slab, layout, able = array._storage.slab, array._layout, array._context.capabilities
    if slab.kind is not Kind.SHARED:
        raise ValueError(
            "only an array from empty(..., shared=True) can be exported: "
            "any other shares its allocation, which a descriptor would expose"
        )
    finish_for_export(array)
    place = slab.buffer.export_fd(0), slab.size, array._address - slab.address
    return ExternalMemory(
        *place, layout.shape, layout.strides, layout.dtype, able.device_uuid, able.driver_uuid
    )


def from_external(memory: ExternalMemory, *, device: DeviceLike = None) -> Array:
    """An array in the memory that another program has exported.

    Nothing orders the two sides' later work: each must `synchronize` before the other goes on.

    Args:
        memory: It keeps its own descriptor, and may be closed afterwards.
        device: A `Device`, or its index or name. It must be the exporter's GPU, on the same driver.
    """
    context, size = resolve(device)._context, memory.allocation_bytes
    able, fd = context.capabilities, _open_fd(memory)
    if memory.device_uuid != able.device_uuid:
        raise DeviceError(f"the memory is on another GPU than {context.info.name}")
    if memory.driver_uuid != able.driver_uuid:
        raise DeviceError(f"the memory is from another driver than that of {context.info.name}")
    shape, strides = as_shape(memory.shape), as_integers(memory.strides)
    if len(shape) != len(strides):
        raise ValueError(f"shape {shape} and strides {strides} differ in length")
    layout = make_layout(shape, strides, dtypes.element_type(memory.dtype))
    if memory.offset + layout.low < 0 or memory.offset + layout.high > size or size <= 0:
        raise ValueError(f"the array does not lie within an allocation of {size:,} bytes")
    if 0 < os.fstat(fd).st_size < size:  # not every driver's descriptors have a size
        raise ValueError(f"the descriptor holds fewer than {size:,} bytes")
    storage = context.memory.allocate_alone(size, fd)
    storage.owner = context.owner()
    return View._public(storage, storage.address + memory.offset, layout)  # type: ignore[return-value]
