"""Makes one piece of a host array visible to the device. The CPU moves only runs, in order."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from vkcopy.core import layout as layouts
from vkcopy.core.layout import Layout, make_layout
from vkcopy.engine.operands import Operand, layout_of
from vkcopy.engine.views import View
from vkcopy.runtime.context import Context


def seen_by(device: Context, operands: Sequence[Operand]) -> list[Operand]:
    """The operands, with each array from `pinned_empty` replaced by the device's view of it.

    One with repeats is left to be staged, so that each element crosses the bus once.
    """
    seen = list(operands)
    for position, each in enumerate(operands):
        if isinstance(each, np.ndarray) and each.base is not None:
            address = device.host_pool.device_address(each.ctypes.data)
            if address is not None and not (layout := layout_of(each)).has_repeats:
                seen[position] = View(device, each, address, layout)
    device.stream.check_usable()  # a device that another thread has closed knows no pinned arrays
    return seen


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
