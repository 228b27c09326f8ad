"""Chooses the kernel for a copy, from both sides' layouts."""

from collections.abc import Sequence

from vkcopy.layout import Layout
from vkcopy.limits import Limits
from vkcopy.planner import runs, tiles, tuning
from vkcopy.planner.axes import Axis, Box, axes_of, common_alignment, merged, pieces, simplified
from vkcopy.planner.plan import Conversion, Plan, Scaling, conversion_of, shape_of


def plan_copy(
    limits: Limits,
    dst: Layout,
    src: Layout,
    dst_address: int = 0,
    src_address: int = 0,
    saturate: bool = False,
    scaling: Scaling = Scaling.NONE,
    *factors: Layout,
) -> Plan:
    """Operands are aligned to their elements. Shapes that differ pair up in C order."""
    conversion = conversion_of(dst, src, scaling, saturate)
    if not dst.size:
        return Plan("contiguous", (0,), ())
    if dst.shape != src.shape:
        return runs.plan_reshape(limits, dst, src, conversion)

    box = simplified(axes_of(dst, src, *factors))
    shape = shape_of(box.axes) or (1,)
    addresses = (dst_address, src_address)
    if _is_contiguous(box.axes, conversion):
        kernel, plan_piece = "scale" if scaling else "contiguous", runs.contiguous
    elif _wants_tiles(box, conversion):
        kernel, plan_piece = "tiled", tiles.tiled
        box, conversion = _widened(box, conversion, addresses)
    else:
        kernel, plan_piece = "strided", runs.strided

    max_elements = limits.submit_bytes // runs.element_traffic(box.axes, conversion)
    parts = pieces(box, max_elements, limits.span_bytes)
    return Plan(kernel, shape, tuple(plan_piece(limits, p, conversion, addresses) for p in parts))


def _is_contiguous(axes: Sequence[Axis], conversion: Conversion) -> bool:
    dense = (conversion.dst_size, conversion.src_size)
    one_run = len(axes) <= 1 and all((axis.dst, axis.src) == dense for axis in axes)
    return one_run and conversion.scaling is not Scaling.ARRAYS


def _wants_tiles(box: Box, conversion: Conversion) -> bool:
    src_steps = [abs(axis.src) for axis in box.axes if axis.src]
    if not src_steps or min(src_steps) > conversion.src_size + tuning.SECTOR_BYTES:
        return False  # no two source elements lie close, so a tile would save nothing
    inner = box.axes[0]
    if abs(inner.src) > min(src_steps):
        return True
    if box.size * conversion.dst_size < tuning.SMALL_COPY_BYTES:
        return False
    shared_run = inner.dst == conversion.dst_size and inner.src in (0, conversion.src_size)
    return not shared_run or inner.extent * inner.dst < tuning.LONG_RUN_BYTES


def _widened(box: Box, conversion: Conversion, addresses: Sequence[int]) -> tuple[Box, Conversion]:
    """Bits that only move can do so in wider elements, as far as alignment allows."""
    inner, *outer = box.axes
    if not conversion.moves_bits or not inner.dst == inner.src == conversion.dst_size:
        return box, conversion
    run = inner.extent * inner.dst
    starts = [address + offset for address, offset in zip(addresses, box.offsets)]
    size = common_alignment(run, starts + [axis.dst | axis.src for axis in outer], 16)
    return Box(merged([Axis(run // size, size, size), *outer]), box.offsets), Conversion(size, size)
