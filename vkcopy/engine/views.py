"""Device memory with a layout, and the call that queues work on it."""

from collections.abc import Sequence
from typing import Any, Self

from vkcopy.core import layout as layouts
from vkcopy.core.layout import Layout
from vkcopy.runtime.commands import Launch
from vkcopy.runtime.context import Context
from vkcopy.runtime.hazards import Range


class View:
    """`block` keeps the memory alive, and `span` is the range of addresses in the view."""

    __slots__ = (
        "__weakref__",
        "address",
        "aligned",
        "block",
        "device",
        "layout",
        "span",
        "writable",
    )

    def __init__(
        self, device: Context, block: Any, address: int, layout: Layout, writable: bool = True
    ) -> None:
        self.device = device
        self.block = block
        self.address = address
        self.layout = layout
        self.writable = writable
        self.aligned = not (address | layout.stride_bits) & (layout.itemsize - 1)
        self.span: Range = (address + layout.low, address + layout.high)

    @classmethod
    def allocate(cls, device: Context, layout: Layout) -> Self:
        block = device.allocate(layout.high - layout.low)
        return cls(device, block, block.address - layout.low, layout)

    def with_layout(self, layout: Layout, offset: int = 0) -> Self:
        return type(self)(self.device, self.block, self.address + offset, layout, self.writable)

    def sliced(self, key: Any) -> Self:
        return self.with_layout(*layouts.indexed(self.layout, key))

    def overlaps(self, other: "View") -> bool:
        return self.span[0] < other.span[1] and other.span[0] < self.span[1]


def run(launches: Sequence[Launch], dst: View, src: View, *aux: View | int) -> None:
    """Queues one operation. An auxiliary operand is a view that it reads, or 64 bits of its own."""
    reads, blocks, words = [src.span], [dst.block, src.block], [0] * len(aux)
    for position, operand in enumerate(aux) if aux else ():
        if isinstance(operand, View):
            reads.append(operand.span)
            blocks.append(operand.block)
            operand = operand.address
        words[position] = operand
    calls = []
    for launch in launches:
        calls.append((launch, launch.push_constants(dst.address, src.address, *words)))
    dst.device.target().run(calls, reads, (dst.span,), blocks)


def constant(device: Context, data: bytes, layout: Layout) -> View:
    """A read-only view of bytes that are uploaded once, outside any recording."""
    block = device.table(data)
    return View(device, block, block.address, layout, False)
