"""Plans for gather and scatter, and for the passes that prepare their indices."""

import struct
from collections.abc import Sequence
from itertools import product
from math import gcd
from typing import NamedTuple

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.abi import indices as abi
from vkcopy.core.abi.common import SECTOR_BYTES, Bounds
from vkcopy.core.abi.indices import MaskPass
from vkcopy.core.arithmetic import ceil_div, next_power_of_two
from vkcopy.core.layout import Layout, Shape, make_layout
from vkcopy.planner import runs
from vkcopy.planner.axes import NO_OFFSETS, Axis, axes_of, box_of, merged, moved, parts, simplified
from vkcopy.planner.conversion import (
    NO_EFFECTS,
    Conversion,
    Effects,
    conversion_of,
    moving_bits,
    pipeline_for,
)
from vkcopy.planner.plan import Dispatch, KernelPlan, encode_axes, encode_table
from vkcopy.planner.tuning import Tuning

MASK_CHUNK_BYTES = 16 * abi.MASK_GROUP * abi.MASK_ROUNDS
_RANDOM_ACCESS_TRAFFIC = 4 * SECTOR_BYTES


class IndexedAxis(NamedTuple):
    """An axis along which indices, and not coordinates, move."""

    extent: int
    stride: int
    start: int = 0  # the offset of index 0


NO_RIVALS = IndexedAxis(1, 1)


def few_rivals(tuning: Tuning, indices: Layout, counted: Shape, size: int) -> IndexedAxis | None:
    """The line of indices that may repeat each other, if a scatter of `size` elements can afford
    to compare them. Indices at different places along the `counted` axes never do."""
    line = IndexedAxis(indices.size, indices.itemsize)
    if counted:
        (axis,) = set(range(len(indices.shape))) - set(counted)
        line = IndexedAxis(indices.shape[axis], indices.strides[axis])
    if line.extent == 1:
        return NO_RIVALS
    few = line.extent <= tuning.compared_indices and size * line.extent <= tuning.comparisons
    return line if few and indices.c_contiguous else None


def combined_axis(axes: Sequence[IndexedAxis]) -> IndexedAxis:
    """One axis that reaches all that these reach."""
    step = gcd(*[axis.stride for axis in axes if axis.extent > 1])
    reaches = [(axis.extent - 1) * axis.stride for axis in axes]
    extent = sum(map(abs, reaches)) // step + 1 if step else 1
    return IndexedAxis(extent, step, sum(min(reach, 0) for reach in reaches))


def key_type(axis: IndexedAxis) -> np.dtype:
    return dtypes.INT32 if axis.extent < 1 << 31 else dtypes.INT64


def plan_indexed(
    tuning: Tuning,
    dst: Layout,
    src: Layout,
    indices: Layout,
    along: IndexedAxis,
    bounds: Bounds,
    dst_phase: int,
    *,
    scatters: bool = False,
    zeroes_skipped: bool = False,
    effects: Effects = NO_EFFECTS,
    rivals: IndexedAxis = NO_RIVALS,
    more: tuple[Layout, IndexedAxis] | None = None,
) -> KernelPlan:
    """The layouts have one shape. The indexed side has no strides where the indices move it.

    A gather may have `more` indices of the same type, along another axis.
    """
    conversion = conversion_of(dst.dtype, src.dtype, effects)
    if scatters:
        # Axes go in the destination's order, in which the indices' own stand for `along`.
        axes = axes_of(dst, src, indices)
        axes.sort(key=lambda axis: (abs(axis.dst or along.stride), abs(axis.first)))
        box = box_of(merged(axes), (along.start, 0, 0, 0))
    else:
        box = simplified(dst, src, indices, more[0] if more else None)
        box = box._replace(offsets=moved(box.offsets, Axis(1, 0, along.start), 1))
    by_elements = not box.axes or any(box.axes[0][3:])
    traffic = 2 * SECTOR_BYTES if by_elements else runs.element_traffic(box.axes, conversion)
    head = struct.pack("<Qq", along.extent, along.stride)
    gathering = abi.Movement.GATHER_BY_PAIRS if more else abi.Movement.GATHER
    own = abi.Movement.SCATTER if scatters else gathering, dtypes.CODES[indices.dtype]
    reading = bounds, zeroes_skipped, *(more[1][:2] if more else (0, 0))

    dispatches = []
    for part in parts(tuning.limits, box, traffic):
        has_run = part.axes and not any(part.axes[0][3:])
        run, *outer = part.axes if has_run else (runs.ONE_ELEMENT, *part.axes)
        start = dst_phase + part.offsets[0] | (along.stride if scatters else 0)
        pack, job = runs.divide_into_packs(tuning, run, outer, part.size, conversion, start)
        unroll = tuning.strided_unroll if pack > 1 or effects.scaling else tuning.element_unroll
        group_size = 0
        if rivals.extent > tuning.lightly_compared_indices:  # spreads the work over the GPU
            unroll, group_size = 1, tuning.comparing_group_size
        pipeline = pipeline_for(
            tuning, abi.INDEXED, conversion, pack, unroll, *own, group_size=group_size
        )
        first_offset = part.offsets[2] if rivals.extent > 1 else 0
        rule = abi.IndexRule(*reading, rivals.extent, rivals.stride, first_offset)
        dispatches.append(
            Dispatch(
                pipeline,
                pipeline.groups_for(job.total),
                part.offsets,
                abi.INDEXED.parameters(abi.IndexedJob(*job[:-1]), encode_axes(outer)),
                encode_table(outer, head) + abi.INDEX_RULE.pack(*rule),
                part.size * traffic,
            )
        )
    return KernelPlan("scatter" if scatters else "gather", box.axes, dispatches)


def suits_gathering(tuning: Tuning, along: IndexedAxis, count: int, row_bytes: int) -> bool:
    """Whether a scatter of `count` rows does better to visit all rows of its table in order."""
    is_long = row_bytes >= tuning.long_row_bytes
    sparsest = tuning.sparsest_long_rows if is_long else tuning.sparsest_short_rows
    return count > tuning.group_size and along.extent <= min(sparsest * count, (1 << 31) - 1)


Window = tuple[int, int]  # the bits by which a key is shifted right, and what is then left of it
ALL_KEYS: Sequence[Window] = [(0, 0)]


def windows_of(tuning: Tuning, extent: int) -> Sequence[Window]:
    """The winners' slots stay in the cache, if each pass over the indices keeps to a window."""
    bits = max(tuning.cached_bytes // 4, 2).bit_length() - 1
    count = ceil_div(extent, 1 << bits)
    return [(bits, n) for n in range(count)] if 2 < count <= tuning.most_windows else ALL_KEYS


def fits_one_group(tuning: Tuning, keys: Layout, arrays: Sequence[Layout]) -> bool:
    """Whether `plan_combine` can drop repeated keys itself."""
    near = sum(each.high - each.low for each in (keys, *arrays)) < tuning.limits.span_bytes
    return near and keys.size <= tuning.group_size


def plan_combine(
    tuning: Tuning,
    keys: Layout,
    arrays: tuple[Layout, ...],
    steps: tuple[IndexedAxis, ...],
    origin: int | None,
    bounds: Bounds,
    drops_repeats: bool = False,
    windows: Sequence[Window] = (),
) -> KernelPlan:
    """Adds each array's index times its step to `origin`, or with None to the keys so far.

    With `windows` it finds the winners, and `keys` is a dense counter.
    """
    pipeline = pipeline_for(tuning, abi.COMBINE, _writing(dtypes.INT32 if windows else keys.dtype))
    rows = b"".join(
        abi.INDEX_ARRAY.pack(*abi.IndexArray(step.extent, step.stride, _index_code(array)))
        for array, step in zip(arrays, steps)
    )
    box, dispatches = simplified(keys, *arrays), []
    traffic = keys.itemsize + sum(each.itemsize for each in arrays)
    traffic += 2 * SECTOR_BYTES // len(windows) if windows else 0
    for window, part in product(windows or ALL_KEYS, parts(tuning.limits, box, traffic)):
        job = abi.CombineJob(
            part.size,
            len(part.axes),
            origin or 0,
            len(arrays),
            bounds,
            origin is None,
            drops_repeats,
            bool(windows),
            *window,
        )
        dispatches.append(
            Dispatch(
                pipeline,
                pipeline.groups_for(part.size),
                part.offsets,
                abi.COMBINE.parameters(job, encode_axes(part.axes)),
                encode_table(part.axes) + rows,
                part.size * traffic,
            )
        )
    return KernelPlan("combine", box.axes, dispatches)


def counter(shape: Shape, axis: int) -> Layout:
    """Stands for an index array that counts along one axis."""
    return make_layout(shape, tuple(int(each == axis) for each in range(len(shape))), dtypes.BOOL)


def _index_code(array: Layout) -> int:
    return 0 if array.dtype == dtypes.BOOL else dtypes.CODES[array.dtype]


def slot_count(count: int, extent: int) -> int:
    """The size of the table that finds duplicates among `count` keys below `extent`."""
    hashed = next_power_of_two(2 * count)
    return extent if extent <= 2 * hashed else hashed


def plan_duplicates(tuning: Tuning, keys: Layout, extent: int) -> KernelPlan:
    slots = slot_count(keys.size, extent)
    pipeline = pipeline_for(tuning, abi.DUPLICATES, _writing(keys.dtype), 1, tuning.element_unroll)
    step = max(1, tuning.limits.submit_bytes // _RANDOM_ACCESS_TRAFFIC)
    dispatches = []
    for start in range(0, keys.size, step):
        count = min(step, keys.size - start)
        job = abi.DuplicatesJob(start, start + count, slots.bit_length() - 1, slots < extent)
        parameters, traffic = abi.DUPLICATES.parameters(job), count * _RANDOM_ACCESS_TRAFFIC
        dispatches.append(
            Dispatch(pipeline, pipeline.groups_for(count), NO_OFFSETS, parameters, b"", traffic)
        )
    return KernelPlan("duplicates", [Axis(keys.size, 0, 0)], dispatches)


def plan_mask(
    tuning: Tuning,
    step: MaskPass,
    size: int,
    dtype: np.dtype = dtypes.INT64,
    divisor: int = 1,
    extent: int = 0,
) -> KernelPlan:
    """One pass over a dense mask. The last three arguments describe what `LIST` writes."""
    pipeline = pipeline_for(
        tuning, abi.MASK, _writing(dtype), 1, 1, step, group_size=abi.MASK_GROUP
    )
    chunks, chunk_traffic = ceil_div(size, MASK_CHUNK_BYTES), MASK_CHUNK_BYTES * dtype.itemsize
    at_once = max(1, tuning.limits.submit_bytes // chunk_traffic)
    dispatches = []
    for first in [0] if step is MaskPass.SUM else range(0, chunks, at_once):
        stop = chunks if step is MaskPass.SUM else min(first + at_once, chunks)
        groups = 1 if step is MaskPass.SUM else stop - first
        parameters = abi.MASK.parameters(abi.MaskJob(size, divisor, extent, first, stop))
        dispatches.append(
            Dispatch(pipeline, groups, NO_OFFSETS, parameters, b"", groups * chunk_traffic)
        )
    return KernelPlan(f"mask {step.name.lower()}", [Axis(size, 0, 0)], dispatches)


def _writing(dtype: np.dtype) -> Conversion:
    """For a kernel that converts nothing, but must know the type that it writes."""
    return moving_bits(dtype.itemsize)._replace(dst_type=dtypes.CODES[dtype])
