"""The one way through the engine:

    signature -> route, checked and planned once -> allocate -> bind addresses -> queue

A signature holds all that a route may depend on: the route function, its options, and each
operand's layout, place, alignment and overlap with the destination.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from vkcopy.engine.builder import OVERLAPPING, SAME_START, Builder, Route, RouteFunction
from vkcopy.engine.growth.families import grown_route
from vkcopy.engine.host.overlap import may_overlap
from vkcopy.engine.host.staging import LEAST_PINNED_BYTES, Pinned, pinned_view, wait_for_results
from vkcopy.engine.operands import Bundle, host_layout, layout_of
from vkcopy.engine.steps import Downloaded, Step
from vkcopy.engine.view import View, spans_meet
from vkcopy.errors import DeviceError
from vkcopy.planner.plan import ALIGNMENT
from vkcopy.runtime import recording
from vkcopy.runtime.context import Context
from vkcopy.runtime.hazards import Range
from vkcopy.runtime.storage import Storage

Options = tuple[Hashable, ...]

_PHASE_BITS = ALIGNMENT - 1


def call(
    context: Context,
    function: RouteFunction,
    options: Options,
    operands: list[Any],
    progress: bool = False,
) -> Any:
    """Runs an operation, and returns its destination.

    `operands` start with that, or with None for a new result. The others are views, NumPy arrays,
    a bundle, 64-bit words or None. The list becomes the route's slots.
    """
    (steps, _, on_host), addresses, shared = find_route(
        context, function, options, operands, progress
    )
    if shared or on_host:
        return _call_outside(context, steps, on_host, operands, addresses, shared)
    for step in steps:
        step.run(context, operands, addresses)
    return operands[0]


def find_route(
    context: Context,
    function: RouteFunction,
    options: Options,
    values: list[Any],
    progress: bool = False,
    exact: bool = False,
) -> tuple[Route, list[int], tuple[Storage, ...]]:
    """Also gives the slots' addresses, and the storages that another API shares.

    With `exact`, it plans and keeps the route as it otherwise does once a signature has stayed.
    In `values`, it replaces pinned arrays and those on other devices by what the route uses.
    """
    if context.queue.failure:
        raise DeviceError(context.queue.failure)
    signature: list[Any] = [function, options, progress]
    addresses: list[int] = []
    shared: tuple[Storage, ...] = ()
    relations: dict[int, int] = {}
    dst, written, members = values[0], None, 0
    streams, may_grow = progress, not progress
    for value in values:
        if value is None:
            signature.append(None)
            addresses.append(0)
        elif (kind := type(value)) is int:
            signature.append(int)
            addresses.append(value)
        elif isinstance(value, View):
            storage, address = value._storage, value._address
            signature += value._layout, address & _PHASE_BITS, storage.pool, kind
            if not addresses:
                written = storage
            # Views of one pinned array each have a storage of their own.
            elif written and (storage is written or storage.pool.on_host):  # noqa: SIM102
                if spans_meet(value._span, dst._span):
                    relations[len(addresses)] = (
                        SAME_START if address == dst._address else OVERLAPPING
                    )
            addresses.append(address)
            if storage.handover:
                shared += (storage,)
        elif kind is Bundle:
            signature += value.layouts, value.pools
            may_grow, members = False, len(value.layouts)
            shares = written and written in value.storages
            if shares and any([may_overlap(dst, each) for each in value.members]):
                relations[len(addresses)] = OVERLAPPING
            if context.cuda:
                shared += tuple([each for each in value.storages if each.handover])
            addresses.append(0)
        else:
            signature.append(host_layout(value.shape, value.strides, value.dtype))
            may_grow = False
            if value.nbytes >= LEAST_PINNED_BYTES and (view := pinned_view(context, value)):
                streams = True
                if not progress and _is_only_piece(context, value, values):
                    values[len(addresses)] = Pinned(view, value)
                    return find_route(context, function, options, values, False, exact)
            addresses.append(0)
    if dst is not None and not (dst._writable if written else dst.flags.writeable):
        raise ValueError("assignment destination is read-only")
    if relations or streams:
        signature += streams, *relations.items()

    key, cache = tuple(signature), context.routes
    route = cache.recent.get(key)
    if route is None:
        # A route that is planned for a first use, or interpolated, serves this call alone.
        route, is_passing = cache.older.get(key), False
        if not (route or exact):
            is_new = cache.is_first_use(key, members)
            if may_grow and not recording.active.get():
                route = grown_route(context, function, options, values, relations, key, is_new)
            is_passing = is_new or bool(route)
        if not route and _fetch_sources(context, values):
            return find_route(context, function, options, values, progress, exact)
        route = route or _build(context, function, options, values, relations, streams, progress)
        if not is_passing:
            cache.add(key, route, 1 + len(values) + members)
    if route[1]:
        values += route[1]
        addresses += route[1]
    return route, addresses, shared


def _is_only_piece(context: Context, array: np.ndarray, values: list[Any]) -> bool:
    """Whether a host array needs no cutting, and no other operand can overlap it."""
    on_host = [each for each in values if type(each) in (np.ndarray, Bundle)]
    return len(on_host) == 1 and array.nbytes <= context.limits.piece_bytes


def _build(
    context: Context,
    function: RouteFunction,
    options: Options,
    values: list[Any],
    relations: dict[int, int],
    streams: bool,
    progress: bool,
) -> Route:
    if values[0] is not None and layout_of(values[0]).overlaps_itself:
        raise ValueError("assignment destination is read-only: it overlaps itself")
    builder = Builder(context, values, relations, streams, progress)
    function(builder, *builder.refs, *options)
    return builder.finish()


def _fetch_sources(context: Context, values: list[Any]) -> bool:
    """Arrays on other devices come over by way of the host, or by CUDA where it is in use.

    Returns whether there were any.
    """
    fetched = False
    for slot, value in enumerate(values):
        if isinstance(value, View) and value._storage.pool.context is not context:
            from vkcopy.engine.copies import downloaded  # which is itself a call

            assert slot, "a call runs on its destination's device"
            recording.refuse_while_recording("a copy between devices")
            bridge = context.cuda or value._context.cuda
            near = bridge.move(value, context) if bridge else None
            values[slot], fetched = downloaded(value) if near is None else near, True
    return fetched


def _call_outside(
    context: Context,
    steps: Sequence[Step],
    on_host: bool,
    values: list[Any],
    addresses: list[int],
    shared: Sequence[Storage],
) -> Any:
    """Runs a route with operands that something besides the device uses: the host, or CUDA."""
    records = recording.active.get() and recording.current()
    if records and on_host:
        recording.refuse_while_recording("a host array")
    dst, *sources = values
    try:
        if shared and not records:
            is_shared = isinstance(dst, View) and dst._storage.handover
            with HandedOver(context, shared, {dst._storage: dst._span} if is_shared else {}):
                fetched = run_steps(context, steps, values, addresses)
        else:
            fetched = run_steps(context, steps, values, addresses)
    except BaseException:
        if on_host:  # after Ctrl-C too, the GPU is done with the caller's memory and the staging
            with suppress(DeviceError):
                context.queue.wait()
        raise
    if type(dst) is Pinned:
        dst = dst.host
    elif not isinstance(dst, np.ndarray):
        return values[0]
    for each in sources:  # a fault that has been raised for another array no longer spreads
        if isinstance(each, View) and each._storage.lease.marks:
            fetched.append((each._storage.lease, each._span))
    if fetched:
        context.faults.raise_marked(fetched)
    return dst


def run_steps(
    context: Context, steps: Sequence[Step], values: list[Any], addresses: list[int]
) -> Downloaded:
    fetched: Downloaded = []
    for step in steps:
        if own := step.run(context, values, addresses):
            fetched += own
    return fetched


class Subcalls:
    """The calls that a step makes for the parts of its job. Their faults wait for the job's end."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.fetched: Downloaded = []

    def __call__(self, function: RouteFunction, options: Options, *operands: Any) -> Any:
        values = list(operands)
        (steps, _, on_host), addresses, _ = find_route(self.context, function, options, values)
        if on_host:
            recording.refuse_while_recording("a host array")
        self.fetched += run_steps(self.context, steps, values, addresses)
        return values[0] if operands[0] is None else operands[0]


class HandedOver:
    """Inside this, other APIs are done with these storages. At its end, so is the device."""

    def __init__(
        self, context: Context, storages: Iterable[Storage], written: dict[Storage, Range]
    ) -> None:
        self._context = context
        self._written = written
        self._handovers: Sequence = [(s.handover, written.get(s)) for s in dict.fromkeys(storages)]

    def __enter__(self) -> None:
        for handover, _ in self._handovers:
            if handover:
                handover.before()

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with suppress(*[DeviceError] if error else []):
            self._context.queue.wait()
        for handover, written in self._handovers if not error else ():
            if handover:
                handover.after(written)
        if not error:  # the other side reads the result with no download that could raise
            self._context.faults.raise_marked(
                [(s.lease, span) for s, span in self._written.items()]
            )


def finish_for_export(view: View) -> None:
    """Waits until another API may use an array, and raises the faults that it carries."""
    recording.refuse_while_recording("an export")
    if not view._writable or view._layout.overlaps_itself:
        raise BufferError("a read-only view cannot be shared, as its consumer might write it")
    wait_for_results(view._context)
    view._context.faults.raise_marked([(view._storage.lease, view._span)])
