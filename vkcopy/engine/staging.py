"""Makes one piece of a host array visible to the device. The CPU moves only runs, in order."""

from functools import lru_cache

import numpy as np

from vkcopy import layout as layouts
from vkcopy.engine.operands import layout_of
from vkcopy.engine.views import View
from vkcopy.layout import Layout, make_layout
from vkcopy.runtime.context import Context


def pinned_view(device: Context, array: np.ndarray) -> View | None:
    """The device's own view of an array from `pinned_empty`."""
    if array.base is None:
        return None
    address = device.host_pool.device_address(array.ctypes.data)
    return None if address is None else View(device, array, address, layout_of(array))


def mapped_array(view: View) -> np.ndarray:
    """The host's view of an array on a device with unified memory."""
    layout, memory = view.layout, view.device.pool.mapped(view.block)
    offset = view.address - view.block.address
    return np.ndarray(layout.shape, layout.dtype, memory, offset, layout.strides)


@lru_cache(maxsize=1024)
def _staging_layouts(host: Layout) -> tuple[Layout, Layout, tuple]:
    """A layout with the host's order and directions but no gaps or repeats; the same one
    broadcast to the host's shape; and the index that drops the host's repeats."""
    compact = host.compact
    strides = tuple(-s if old < 0 else s for s, old in zip(compact.strides, host.strides))
    stored = make_layout(compact.shape, strides, host.dtype)
    return stored, layouts.broadcast(stored, host.shape), (*map(slice, compact.shape), ...)


class Staged:
    """`mirror` is pooled host memory for the distinct elements `host`; the device sees `view`."""

    def __init__(self, device: Context, host: np.ndarray) -> None:
        stored, seen, key = _staging_layouts(layout_of(host))
        block = device.allocate_host(stored.nbytes)
        memory = device.host_pool.mapped(block)
        self.view = View(device, block, block.address - stored.low, seen)
        self.host = host[key]
        self.mirror = np.ndarray(stored.shape, stored.dtype, memory, -stored.low, stored.strides)
