"""A join with host operands, a part at a time. Neighbouring host inputs share one staging block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from vkcopy.core.arithmetic import round_up
from vkcopy.core.layout import dense
from vkcopy.core.slicing import along
from vkcopy.engine import copies
from vkcopy.engine.builder import RouteFunction
from vkcopy.engine.calls import Subcalls
from vkcopy.engine.host import workers
from vkcopy.engine.joining import Joined
from vkcopy.engine.operands import Bundle, Operand, layout_of, sliced, with_layout
from vkcopy.engine.view import View
from vkcopy.runtime.context import Context
from vkcopy.runtime.recording import refuse_while_recording

# A thread copies about this many bytes in the time that handing over the GIL takes.
COPIED_FOR_A_TURN = 64 << 10


def join_in_parts(
    subcall: Subcalls, dst: Operand, *given: Any, join: RouteFunction, joined: Joined
) -> None:
    context = subcall.context
    inputs = list(given[0].members if isinstance(given[0], Bundle) else given)
    if not all([isinstance(each, View) and each._context is context for each in inputs]):
        refuse_while_recording("a host array or an array on another device")
    for number, each in enumerate(inputs):
        if isinstance(each, View) and each._context is not context:
            each = copies.downloaded(each)
        inputs[number] = copies.apart_from(subcall, dst, each)

    starts = list(accumulate(joined.extents, initial=0))
    for first, stop in _groups(context, inputs, dst.itemsize if isinstance(dst, np.ndarray) else 0):
        if stop - first == 1:
            part = joined.part(layout_of(dst), layout_of(inputs[first]), starts[first])
            subcall(copies.copy, (), with_layout(dst, *part), inputs[first])
        else:
            own = sliced(dst, along(joined.axis, slice(starts[first], starts[stop])))
            subcall(join, joined.again, own, Bundle(_staged(context, inputs[first:stop])))


def _groups(
    context: Context, inputs: Sequence[Operand], result_itemsize: int
) -> Iterator[tuple[int, int]]:
    """Runs of inputs that fit one piece. One that a join's kernel would not suit is alone.

    `result_itemsize` is 0 unless the result must travel too.
    """
    room = min(context.limits.piece_bytes, context.limits.buffer_bytes)
    first = load = 0
    for number, each in enumerate(inputs):
        if isinstance(each, np.ndarray):
            # Packing is in C order, and the CPU is slow to transpose.
            suits = each.flags.c_contiguous or each.nbytes < context.tuning.small_copy_bytes
            nbytes = each.size * max(each.itemsize, result_itemsize) if suits else room + 1
        else:
            nbytes = each._layout.size * result_itemsize if each._aligned else room + 1
        if load + nbytes > room and number > first:
            yield first, number
            first, load = number, 0
        load += nbytes
    yield first, len(inputs)


def _staged(context: Context, inputs: list[Any]) -> list[View]:
    """The inputs, with those on the host packed into staging."""
    numbers = [number for number, each in enumerate(inputs) if isinstance(each, np.ndarray)]
    if not numbers:
        return inputs
    runs = [list(run) for _, run in groupby(numbers, lambda number: inputs[number].dtype)]
    total = sum([inputs[number].nbytes for number in numbers])
    storage = context.memory.transfers.allocate(total + 16 * len(runs))
    memory, views, tasks, position = storage.mapped(), list(inputs), [], 0
    # A thread takes the GIL after each array, so with small ones, more threads only wait for it.
    threads = min(workers.COUNT, 1 + total // (len(numbers) * COPIED_FOR_A_TURN))
    share = max(workers.MIN_CHUNK_BYTES, total // threads)
    for run in runs:
        dtype = layout_of(inputs[run[0]]).dtype
        start = position = round_up(position, 16)
        arrays = []
        for number in run:
            each = inputs[number]
            views[number] = View(storage, storage.address + position, dense(each.shape, dtype))
            arrays.append(each)
            position += each.nbytes
            if position - start >= share or number == run[-1]:
                tasks.append((np.concatenate, arrays, None, memory[start:position].view(dtype)))
                start, arrays = position, []
    for together in [tasks] if total >= workers.MIN_SHARE_BYTES else [[task] for task in tasks]:
        workers.run_together(together)
    storage.flush()
    return views
