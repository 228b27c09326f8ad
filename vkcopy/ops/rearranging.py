"""Operations that repeat, shift or pad."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from vkcopy.core import layout as layouts
from vkcopy.core.abi.remap import Beyond
from vkcopy.core.layout import Shape, ShapeLike, as_integers, as_shape, dense, make_layout
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import call
from vkcopy.engine.growth.families import growable
from vkcopy.engine.operands import layout_of
from vkcopy.engine.refs import Ref
from vkcopy.engine.remap import remap
from vkcopy.engine.view import View
from vkcopy.errors import UnsupportedMode
from vkcopy.ops.arguments import context_of, on_host, sized, source
from vkcopy.ops.indexing import take
from vkcopy.planner.remap import AxisMap

if TYPE_CHECKING:
    from vkcopy.array import Array

_PAD_MODES = {
    "constant": AxisMap(),
    "empty": AxisMap(),
    "edge": AxisMap(beyond=Beyond.EDGE),
    "wrap": AxisMap(beyond=Beyond.PERIODIC),
    "reflect": AxisMap(beyond=Beyond.PERIODIC, skipped_ends=1),
    "symmetric": AxisMap(beyond=Beyond.PERIODIC, skipped_ends=0),
}
_PAD_KEYWORDS = {
    "constant": "constant_values",
    "reflect": "reflect_type",
    "symmetric": "reflect_type",
}

# A small array as something that a signature can hold: its shape, type and bytes.
Literal = tuple[Shape, np.dtype, bytes]


def _literal(obj: Any) -> Literal:
    array = np.asarray(obj) if type(obj) is int else on_host(obj)
    if array.dtype.hasobject:
        raise TypeError(f"expected numbers of one type, not {obj!r}")
    return array.shape, array.dtype, array.tobytes()


def _array_of(literal: Literal) -> np.ndarray:
    shape, dtype, data = literal
    return np.frombuffer(data, dtype).reshape(shape)


def pad(array: Any, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Array:
    """`array` with elements added before and after each axis.

    Args:
        array: Any array.
        pad_width: How many to add: one number, a (before, after) pair, a pair for each axis, or
            a dict from axes to either.
        mode: "constant", "edge", "wrap", "reflect", "symmetric" or "empty". NumPy's modes that
            compute values are refused.
        constant_values: For "constant", the values, given as `pad_width` is. The default is 0.
        reflect_type: For "reflect" and "symmetric". Only "even" is accepted.
    """
    if not isinstance(mode, str) or mode not in _PAD_MODES:
        raise UnsupportedMode(
            f"mode {mode!r} is not supported; the modes are {', '.join(_PAD_MODES)}"
        )
    if kwargs and (unknown := set(kwargs) - {_PAD_KEYWORDS.get(mode)}):
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {unknown}")
    if kwargs.get("reflect_type", "even") != "even":
        raise UnsupportedMode("reflect_type 'odd' computes values, and is not supported")
    src = source(array)
    if isinstance(pad_width, dict):
        rank = len(layout_of(src).shape)
        by_axis = {normalize_axis_index(axis, rank): width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(by_axis.get(axis, 0), 2) for axis in range(rank)]
    options = mode, _literal(pad_width), _literal(kwargs.get("constant_values", 0))
    return call(context_of(src), _pad, options, [None, src])


def _pad(b: Builder, _: None, src: Ref, mode: str, width: Literal, constants: Literal) -> None:
    rank, dtype = len(src.shape), src.layout.dtype
    if width[1].kind not in "iu":
        raise TypeError("`pad_width` must be of integral type.")
    widths = _pairs(_array_of(width), rank)
    if (widths < 0).any():
        raise ValueError("index can't contain negative values")
    values = np.zeros((rank, 2), dtype)
    for place, value in np.ndenumerate(_pairs(_array_of(constants), rank)):
        values[(*place, None)] = value  # one at a time, which casts as NumPy's own pad does

    maps, shape = [], []
    for axis, (extent, (before, after)) in enumerate(zip(src.shape, widths.tolist())):
        how = _PAD_MODES[mode]
        if not extent and how.beyond is not Beyond.CONSTANT and before + after:
            raise ValueError(
                f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            )
        ends = {"before": values[axis, :1].tobytes(), "after": values[axis, 1:].tobytes()}
        maps.append(how._replace(shift=-before, **ends))  # type: ignore[arg-type]
        shape.append(before + extent + after)
    remap(b, b.result(sized(tuple(shape), dtype)), src, maps)


def _pairs(given: np.ndarray, rank: int) -> np.ndarray:
    """A (before, after) pair for each axis."""
    one_pair = given.ndim < 3 and given.size == 2 and given.shape != (2, 1)
    return np.broadcast_to(given.ravel() if one_pair else given, (rank, 2))


def roll(a: Any, shift: ShapeLike, axis: ShapeLike | None = None) -> Array:
    """Shifts the elements of `a` along axes, and wraps those that fall off the end.

    `shift` and `axis` are each an integer or a sequence. With no axis, `a` rolls as if flat.
    """
    src = source(a)
    options = as_integers(shift), None if axis is None else as_integers(axis)
    return call(context_of(src), _roll, options, [None, src])


def _roll(b: Builder, _: None, src: Ref, shifts: Shape, axes: Shape | None) -> None:
    dst = b.result(dense(src.shape, src.layout.dtype))
    if axes is None:
        flat, axes = dense((src.layout.size,), src.layout.dtype), (0,)
        view = layouts.reshaped(src.layout, flat.shape)
        src = src.with_layout(view) if view else copies.contiguous_copy(b, src).with_layout(flat)
        dst = dst.with_layout(flat)
    totals = [0] * len(src.shape)
    normal = normalize_axis_tuple(axes, len(totals), allow_duplicate=True)
    for amount, axis in np.broadcast(np.array(shifts, object), np.array(normal, int)):
        totals[axis] += amount
    remap(b, dst, src, [AxisMap(-total, Beyond.PERIODIC) for total in totals])


def tile(A: Any, reps: ShapeLike) -> Array:
    """Repeats the whole of `A`, `reps` times along each axis."""
    src = source(A)
    return call(context_of(src), _tile, (as_shape(reps),), [None, src])


@growable
def _tile(b: Builder, _: None, src: Ref, counts: Shape) -> None:
    rank = max(len(src.shape), len(counts))
    src = src.sliced((None,) * (rank - len(src.shape)))
    counts = (1,) * (rank - len(counts)) + counts
    pairs = zip(counts, src.shape, src.layout.strides)
    axes = [axis for count, extent, stride in pairs for axis in ((count, 0), (extent, stride))]
    _copy_repeated(b, src, axes, tuple(map(operator.mul, counts, src.shape)))


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Array:
    """Repeats each element of `a` along `axis`; with no axis, along the flattened array.

    `repeats` is one count, or a count for each element. Counts on the device cost a wait.
    """
    src = source(a)
    if type(repeats) is not int:
        is_array = isinstance(repeats, np.ndarray | View)
        counts = on_host(repeats, None if is_array else np.dtype(np.intp))
        counts = counts.astype(np.intp, casting="same_kind")
        if counts.size != 1 or counts.ndim > 1:
            layout = layout_of(src)
            shape = (layout.size,) if axis is None else layout.shape or (1,)
            extent = shape[normalize_axis_index(0 if axis is None else axis, len(shape))]
            return take(src, np.repeat(np.arange(extent), counts), axis)
        repeats = counts.item()
    options = repeats, None if axis is None else operator.index(axis)
    return call(context_of(src), _repeat, options, [None, src])


@growable
def _repeat(b: Builder, _: None, src: Ref, count: int, axis: int | None) -> None:
    if count < 0:
        raise ValueError("negative dimensions are not allowed")
    src = src if src.shape else src.sliced((None,))
    axes, shape = list(zip(src.shape, src.layout.strides)), list(src.shape)
    if axis is None:
        axes.append((count, 0))
        shape = [src.layout.size * count]
    else:
        axis = normalize_axis_index(axis, len(shape))
        axes.insert(axis + 1, (count, 0))
        shape[axis] *= count
    _copy_repeated(b, src, axes, tuple(shape))


def _copy_repeated(b: Builder, src: Ref, axes: list[tuple[int, int]], shape: Shape) -> None:
    """The result holds, in C order, the view of `src` that has these extents and strides."""
    dtype = src.layout.dtype
    dst = b.result(sized(shape, dtype))
    if dst.layout.size:
        kept = [axis for axis in axes if axis[0] > 1]
        view = make_layout(tuple(n for n, _ in kept), tuple(stride for _, stride in kept), dtype)
        copies.copy(b, dst.with_layout(dense(view.shape, dtype)), src.with_layout(view))
