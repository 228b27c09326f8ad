"""Plans for shaders/remap.comp, whose header explains the idea."""

from collections.abc import Sequence
from math import lcm
from typing import NamedTuple

from vkcopy.core import dtypes
from vkcopy.core.abi.common import SECTOR_BYTES, Bounds
from vkcopy.core.abi.remap import AXIS_ROW, REMAP, AxisRow, Beyond, RemapJob
from vkcopy.core.arithmetic import ceil_div, round_up
from vkcopy.core.layout import Layout
from vkcopy.planner.axes import NO_OFFSETS, Axis, moved
from vkcopy.planner.conversion import moving_bits, pipeline_for
from vkcopy.planner.plan import Dispatch, KernelPlan, reciprocal
from vkcopy.planner.tuning import Tuning

_MAX_EXTENT = 1 << 29  # so that a coordinate plus a period fits 31 bits
_LEAST_INVOCATIONS = 1 << 17  # fewer would leave a large GPU idle


class AxisMap(NamedTuple):
    """Coordinate c of the destination takes the source's c + shift."""

    shift: int = 0
    beyond: Beyond = Beyond.CONSTANT
    # For PERIODIC: None repeats the axis, and a number mirrors it without that many end elements.
    skipped_ends: int | None = None
    before: bytes = b""
    after: bytes = b""

    def period(self, extent: int) -> int:
        return extent if self.skipped_ends is None else max(2 * (extent - self.skipped_ends), 1)


class _MappedAxis(NamedTuple):
    extent: int
    src_extent: int
    stride: int
    map: AxisMap

    @property
    def is_plain(self) -> bool:
        listed = self.map.beyond is Beyond.LISTED
        return self.extent == self.src_extent and not self.map.shift and not listed


class _Walk(NamedTuple):
    axis: int
    step: int
    spacing: int  # in packs


def fits(tuning: Tuning, dst: Layout, src: Layout) -> bool:
    """Whether one dispatch can take these."""
    limits = tuning.limits
    small = dst.nbytes <= min(limits.submit_bytes, limits.span_bytes) // 4
    return small and src.high - src.low < limits.span_bytes and max(src.shape) < _MAX_EXTENT


def plan_remap(
    tuning: Tuning,
    dst: Layout,
    src: Layout,
    maps: Sequence[AxisMap],
    indices: Layout | None = None,
    bounds: Bounds = Bounds.RAISE,
) -> KernelPlan:
    """The layouts must pass `fits`, and `dst` is dense. `indices` is 1-D, for a LISTED axis."""
    axes = _merged(list(map(_MappedAxis, dst.shape, src.shape, src.strides, maps))[::-1])
    conversion = moving_bits(dst.itemsize)
    pack, unroll = min(conversion.widest_pack, tuning.gathered_pack), tuning.remap_unroll
    if dst.itemsize == 1:
        pack, unroll = 4, tuning.remap_byte_unroll
    index_type = dtypes.CODES[indices.dtype] if indices else 0
    pipeline = pipeline_for(tuning, REMAP, conversion, pack, unroll, index_type)

    packs = dst.size // pack + 2  # a pack more for each end
    walk = _best_walk(axes, pack, dst.itemsize, tuning.group_size)
    each = min(unroll * tuning.remap_rounds, packs // _LEAST_INVOCATIONS)
    each = max(1, min(each, packs // walk.spacing))
    spacing = walk.spacing if each > 1 else tuning.group_size
    count = ceil_div(packs, spacing * each) * spacing
    walked = axes[walk.axis]
    job = RemapJob(
        min(walk.step, walked.src_extent - 1) * walked.stride,  # a longer step is never taken
        -src.low,
        count,
        dst.size,
        len(axes),
        each,
        spacing,
        reciprocal(spacing),
        walk.axis,
        walk.step,
        bounds,
    )
    table = b"".join(_row(axis, indices.strides[0] if indices else 0) for axis in axes)
    groups = ceil_div(count, tuning.group_size)
    offsets = moved(NO_OFFSETS, Axis(1, 0, src.low), 1)
    dispatch = Dispatch(pipeline, groups, offsets, REMAP.parameters(job), table, 2 * dst.nbytes)
    return KernelPlan("remap", [Axis(axis.extent, 0, 0) for axis in axes], [dispatch])


def _merged(axes: list[_MappedAxis]) -> list[_MappedAxis]:
    """A plain axis joins the next slower one, if that only shifts, repeats or has constants."""
    result: list[_MappedAxis] = []
    for axis in axes:
        if axis.is_plain and axis.extent == 1:
            continue
        shifts = axis.map.beyond in (Beyond.CONSTANT, Beyond.PERIODIC)
        keeps_order = axis.is_plain or (shifts and axis.map.skipped_ends is None)
        inner = result[-1] if result and keeps_order else None
        if inner and inner.is_plain and inner.stride * inner.extent == axis.stride:
            n = result.pop().extent
            scaled = axis.map._replace(shift=axis.map.shift * n)
            axis = _MappedAxis(axis.extent * n, axis.src_extent * n, inner.stride, scaled)
        result.append(axis._replace(map=AxisMap()) if axis.is_plain else axis)
    return result or [_MappedAxis(1, 1, 0, AxisMap())]


def _best_walk(axes: list[_MappedAxis], pack: int, itemsize: int, group_size: int) -> _Walk:
    """The one whose steps most seldom run off their axis. Steps of whole sectors are preferred."""
    walks, inner = [], 1
    for number, axis in enumerate(axes):
        for granule, penalty in ((max(pack, SECTOR_BYTES // itemsize), 0), (pack, 1 / 16)):
            elements = round_up(group_size * pack, lcm(inner, granule))
            step = elements // inner
            straight = 1 if axis.map.beyond is Beyond.LISTED else max(axis.src_extent, 1)
            walks.append((step / straight + penalty, _Walk(number, step, elements // pack)))
        inner *= axis.extent
    return min(walks)[1]


def _row(axis: _MappedAxis, index_stride: int) -> bytes:
    extent, src_extent, stride, how = axis
    period = max(how.period(src_extent), 1)
    periodic = how.beyond is Beyond.PERIODIC
    shift = how.shift % period if periodic else min(max(how.shift, -extent), src_extent)
    mirror = 2 * src_extent - 1 - (how.skipped_ends or 0) if periodic else 0
    return AXIS_ROW.pack(
        *AxisRow(
            extent,
            reciprocal(extent),
            shift,
            src_extent,
            stride if src_extent > 1 else 0,
            how.beyond,
            mirror,
            period,
            reciprocal(period),
            0,
            index_stride,
            how.before * 16,  # cut to 16 bytes
            how.after * 16,
        )
    )
