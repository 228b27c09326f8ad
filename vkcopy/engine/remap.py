"""The route for pad and roll, in which each axis maps its coordinates to the source's."""

from __future__ import annotations

from collections.abc import Sequence

from vkcopy.core.abi.remap import Beyond
from vkcopy.core.layout import make_layout
from vkcopy.core.slicing import ALL, along
from vkcopy.engine import copies, steps
from vkcopy.engine.builder import Builder
from vkcopy.engine.refs import Place, Ref
from vkcopy.planner.axes import halves
from vkcopy.planner.remap import AxisMap, fits, plan_remap


def remap(b: Builder, dst: Ref, src: Ref, maps: Sequence[AxisMap]) -> None:
    """`dst` is dense and new. It is halved until the kernel, or a buffer, can take a part."""
    if not dst.layout.size:
        return
    narrowed = list(map(_narrowed, maps, dst.shape, src.shape))
    src, maps = src.sliced(tuple(key for key, _ in narrowed)), [how for _, how in narrowed]
    if src.shape == dst.shape and not any(how.shift for how in maps):
        copies.copy(b, dst, src)
        return
    too_far = src.place is Place.HOST and src.layout.nbytes > b.context.limits.buffer_bytes
    if dst.layout.size > 1 and (too_far or not fits(b.tuning, dst.layout, src.layout)):
        axis = next(i for i, extent in enumerate(dst.shape) if extent > 1)
        middle = _place_to_cut(maps[axis], dst.shape[axis], src.shape[axis])
        later = [
            *maps[:axis],
            maps[axis]._replace(shift=maps[axis].shift + middle),
            *maps[axis + 1 :],
        ]
        remap(b, dst.sliced(along(axis, slice(middle))), src, maps)
        remap(b, dst.sliced(along(axis, slice(middle, None))), src, later)
        return

    if not src.layout.size:  # the kernel loads even where it writes a constant
        nothing = make_layout(src.shape, (0,) * len(src.shape), src.layout.dtype)
        b.run(plan_remap(b.tuning, dst.layout, nothing, maps), dst, b.constant(bytes(16), nothing))
        return
    large = src.layout.nbytes >= b.tuning.small_copy_bytes
    turned = large and src.layout.axis_order != dst.layout.axis_order
    far = src.place is not Place.DEVICE and (large or src.place is Place.HOST)
    near = copies.contiguous_copy(b, src) if turned or far else copies.readable(b, src, dst)
    b.run(plan_remap(b.tuning, dst.layout, near.layout, maps), dst, near)
    if near.slot != src.slot:
        b.steps.append(steps.Free(near.slot))


def _straight_length(how: AxisMap, src_extent: int) -> int:
    """A periodic map runs forwards for this long, and then starts again or turns round."""
    return max(src_extent - (how.skipped_ends or 0), 1)


def _narrowed(how: AxisMap, extent: int, src_extent: int) -> tuple[slice, AxisMap]:
    """The part of a source's axis that `extent` coordinates reach, and the map onto that part."""
    if how.beyond is not Beyond.PERIODIC:
        start = min(max(how.shift, 0), max(src_extent - 1, 0))
        stop = min(max(how.shift + extent, start + 1), src_extent)
        return slice(start, stop), how._replace(shift=how.shift - start)
    shift = how.shift % how.period(src_extent)
    turns, start = divmod(shift, _straight_length(how, src_extent))
    if start + extent > src_extent:
        return ALL, how._replace(shift=shift)
    if turns:
        first = src_extent - 1 - start
        return slice(first, first - extent if first >= extent else None, -1), AxisMap()
    return slice(start, start + extent), AxisMap()


def _place_to_cut(how: AxisMap, extent: int, src_extent: int) -> int:
    """Near the middle, and where a periodic map turns if it does: the parts then run straight."""
    middle = halves(extent)[0]
    if how.beyond is not Beyond.PERIODIC:
        return middle
    length = _straight_length(how, src_extent)
    turn = middle - (middle + how.shift) % length
    return next((each for each in (turn, turn + length) if 0 < each < extent), middle)
