"""The passes that prepare a gather's or a scatter's indices. A key stands for one of each array."""

from __future__ import annotations

from collections.abc import Sequence

from vkcopy.core import dtypes
from vkcopy.core.abi.common import Bounds
from vkcopy.core.abi.indices import COMBINED_ARRAYS
from vkcopy.core.layout import dense
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.indexing import Indexing
from vkcopy.engine.refs import Ref
from vkcopy.planner import indices as plans
from vkcopy.planner.indices import IndexedAxis


def status_for(b: Builder, how: Indexing, bounds: Bounds) -> list[Ref]:
    """The status word, if a kernel may meet a bad index."""
    return [b.status()] if bounds is Bounds.RAISE and not how.checked else []


def combine(
    b: Builder,
    indices: Sequence[Ref],
    axes: Sequence[IndexedAxis],
    how: Indexing,
    drops_repeats: bool = False,
    also_written: Sequence[Ref] = (),
) -> tuple[IndexedAxis, Ref]:
    """One key for each position of the indices, and the axis that the keys index."""
    along, origin, steps = _in_keys(axes)
    keys = b.temporary(dense(indices[0].shape, plans.key_type(along)))
    in_one_group = plans.fits_one_group(b.tuning, keys.layout, [a.layout for a in indices])
    for first in range(0, len(indices), COMBINED_ARRAYS):
        stop = first + COMBINED_ARRAYS
        arrays, start = indices[first:stop], None if first else origin
        drops = drops_repeats and in_one_group and stop >= len(indices)
        own = tuple(each.layout for each in arrays), steps[first:stop]
        plan = plans.plan_combine(b.tuning, keys.layout, *own, start, how.bounds, drops)
        b.run(plan, keys, *_inputs(b, arrays, how), step=b.step(*also_written, keys))
    if drops_repeats and not in_one_group:
        count = plans.slot_count(keys.layout.size, along.extent)
        slots = b.temporary(dense((count,), dtypes.INT32))
        copies.fill_with_zero_bits(b, slots)
        plan = plans.plan_duplicates(b.tuning, keys.layout, along.extent)
        b.run(plan, keys, slots, step=b.step(keys, slots))
    return along, keys


def find_winners(
    b: Builder, indices: Sequence[Ref], axes: Sequence[IndexedAxis], how: Indexing
) -> Ref:
    """For each key, the last flat position at which the indices give it, or -1."""
    along, origin, steps = _in_keys(axes)
    winners = b.temporary(dense((along.extent,), dtypes.INT32))
    none = b.constant(b"\xff" * 4, dense((), dtypes.INT32))
    copies.copy(b, winners, none.broadcast(winners.shape))
    # Along an axis, each line of indices keeps to its own part of the table, which is a window.
    is_local = how.counted and 4 * steps[0].extent * abs(steps[0].stride) <= b.tuning.cached_bytes
    windows = plans.ALL_KEYS if is_local else plans.windows_of(b.tuning, along.extent)
    positions = b.zero_word(dense(indices[0].shape, dtypes.UINT8))
    arrays = tuple(each.layout for each in indices)
    plan = plans.plan_combine(
        b.tuning, positions.layout, arrays, steps, origin, how.bounds, windows=windows
    )
    b.run(plan, positions, *_inputs(b, indices, how), winners, step=b.step(winners))
    return winners


def check_only(
    b: Builder, dst: Ref, indices: Sequence[Ref], axes: Sequence[IndexedAxis], how: Indexing
) -> None:
    """Nothing moves, but a bad index is still an error."""
    if indices[0].layout.size and how.bounds is Bounds.RAISE and not how.checked:
        combine(b, indices, axes, how, also_written=[dst])


def _in_keys(axes: Sequence[IndexedAxis]) -> tuple[IndexedAxis, int, tuple[IndexedAxis, ...]]:
    """The axis that the keys index, the key of indices that are all 0, and each axis in keys."""
    along = plans.combined_axis(axes)
    unit = along.stride or 1
    steps = tuple(IndexedAxis(a.extent, a.stride // unit * (a.extent > 1)) for a in axes)
    return along, -along.start // unit, steps


def _inputs(b: Builder, arrays: Sequence[Ref], how: Indexing) -> list[Ref]:
    """The combining kernel's index arrays and status word."""
    unused = b.zero_word()
    missing = [unused] * (COMBINED_ARRAYS - len(arrays))
    return [*arrays, *missing, *(status_for(b, how, how.bounds) or [unused])]
