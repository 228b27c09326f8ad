"""Operations that repeat, move or choose elements."""

from itertools import product
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from vkcopy.array import Array, gathered, result_array
from vkcopy.core import dtypes
from vkcopy.core.layout import ShapeLike, as_integers, as_shape, dense, make_layout, reshaped
from vkcopy.engine import general, indexed
from vkcopy.engine.copies import contiguous_copy
from vkcopy.engine.operands import Operand, along, layout_of, sliced, with_layout
from vkcopy.engine.transfer import raise_faults
from vkcopy.ops import arguments, selection
from vkcopy.ops.creation import asarray, empty


def take(a: Any, indices: Any, axis: int | None = None, out: Any = None) -> Any:
    """Gathers along one axis; with `axis=None`, from the flattened array."""
    table = arguments.source(a)
    if axis is None:
        table, axis = selection.reshaped(table, (layout_of(table).size,)), 0
    axis = normalize_axis_index(axis, len(layout_of(table).shape))
    device = arguments.device_of([table, out, indices])  # only the chosen rows leave a device
    index = arguments.index_array(indices)
    if arguments.is_scalar(indices) and isinstance(index, np.ndarray):
        indexed.check_bounds(index, layout_of(table).shape[axis], axis)
        index = general.frozen(device, index)
    chosen = selection.select(table, axis, general.reachable(device, index))
    if out is None:
        return gathered(device, chosen)

    _, dst = result_array(device, out, chosen.shape, layout_of(table).dtype)
    dtypes.check_cast(layout_of(dst).dtype, layout_of(table).dtype, "same_kind")
    if flat := reshaped(layout_of(dst), chosen.flat_shape):
        indexed.gather(device, with_layout(dst, flat), table, chosen.indices, axis)
    else:
        rows = contiguous_copy(general.on_device(device, dst))  # a skipped row keeps its contents
        flat = dense(chosen.flat_shape, rows.layout.dtype)
        indexed.gather(device, rows.with_layout(flat), table, chosen.indices, axis)
        general.copy(device, dst, rows)
    raise_faults(device, dst)
    return out


def roll(a: Any, shift: ShapeLike, axis: ShapeLike | None = None) -> Array:
    """Shifts elements along axes, and wraps those that fall off the end."""
    src = arguments.source(a)
    layout = layout_of(src)
    if axis is None:
        return roll(selection.reshaped(src, (layout.size,)), shift, 0).reshape(layout.shape)
    axes = normalize_axis_tuple(as_integers(axis), len(layout.shape), allow_duplicate=True)
    totals = [0] * len(layout.shape)
    for amount, each in np.broadcast(np.array(as_integers(shift), object), axes):
        totals[each] += amount

    choices = []
    for total, extent in zip(totals, layout.shape):
        cut = total % extent if extent else 0
        wrapped = [(slice(0, cut), slice(extent - cut, extent))] if cut else []
        choices.append([(slice(cut, extent), slice(0, extent - cut)), *wrapped])
    device = arguments.device_of([src])
    result, _ = result_array(device, None, layout.shape, layout.dtype)
    for parts in product(*choices):
        to, of = (tuple(part[side] for part in parts) for side in (0, 1))
        general.copy(device, result.sliced(to), sliced(src, of))
    return result


def tile(A: Any, reps: ShapeLike) -> Array:
    """Repeats the whole array `reps` times along each axis."""
    src, counts = asarray(A), as_shape(reps)
    rank = max(src.ndim, len(counts))
    src = src[(None,) * (rank - src.ndim)]
    counts = (1,) * (rank - len(counts)) + counts
    result = empty([n * count for n, count in zip(src.shape, counts)], src.dtype, device=src.device)
    shape = tuple(n for pair in zip(counts, src.shape) for n in pair)
    strides = tuple(step for stride in src.strides for step in (0, stride))
    general.copy(src.device, result, src.with_layout(make_layout(shape, strides, src.dtype)))
    return result


def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    """Pads each axis with a constant, or with the array's other end if `mode` is "wrap"."""
    if mode not in ("constant", "wrap"):
        raise ValueError(f"mode {mode!r} is not supported; the modes are 'constant' and 'wrap'")
    src: Operand = arguments.source(array)
    layout = layout_of(src)
    widths = _pad_widths(pad_width, len(layout.shape))
    values = np.broadcast_to(constant_values, (len(layout.shape), 2))
    for axis, (extent, sides) in enumerate(zip(layout.shape, widths)):
        if mode == "wrap" and not extent and any(sides):
            raise ValueError(f"can't extend empty axis {axis} using modes other than 'constant'")

    device = arguments.device_of([src])
    shape = tuple(before + n + after for n, (before, after) in zip(layout.shape, widths))
    result, _ = result_array(device, None, shape, layout.dtype)
    inside = tuple(slice(before, before + n) for n, (before, _) in zip(layout.shape, widths))
    general.copy(device, result.sliced(inside), src)
    for axis, middle in enumerate(inside):
        # Earlier axes are whole by now, so later ones decide the corners, as in NumPy.
        line = result.sliced((*[slice(None)] * (axis + 1), *inside[axis + 1 :]))
        if mode == "wrap":
            _wrap(line, axis, middle.start, middle.stop)
        else:
            line[along(axis, slice(0, middle.start))] = values[axis, 0].item()
            line[along(axis, slice(middle.stop, None))] = values[axis, 1].item()
    return result


def _pad_widths(pad_width: Any, rank: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        by_axis = {normalize_axis_index(axis, rank): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(rank)]
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu":
        raise TypeError("`pad_width` must be of integral type.")
    if (widths < 0).any():
        raise ValueError("`pad_width` can't contain negative values")
    return np.broadcast_to(widths, (rank, 2)).tolist()


def _wrap(line: Array, axis: int, start: int, stop: int) -> None:
    """Grows [start, stop) both ways by whole periods, doubling each time."""
    period, extent = stop - start, line.shape[axis]
    while start > 0 or stop < extent:
        reach = (stop - start) // period * period
        count = min(reach, start or extent - stop)
        to, shift = (start - count, reach) if start else (stop, -reach)
        of = to + shift
        line[along(axis, slice(to, to + count))] = line[along(axis, slice(of, of + count))]
        start, stop = min(start, to), max(stop, to + count)
