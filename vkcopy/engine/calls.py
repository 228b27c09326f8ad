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
from vkcopy.engine.host.staging import is_worth_pinning, wait_for_results
from vkcopy.engine.operands import Bundle, host_layout, layout_of
from vkcopy.engine.steps import Downloaded
from vkcopy.engine.view import View, spans_meet
from vkcopy.errors import DeviceError
from vkcopy.planner.plan import ALIGNMENT
from vkcopy.runtime import recording
from vkcopy.runtime.context import Context
from vkcopy.runtime.hazards import Range
from vkcopy.runtime.storage import Storage

Options = tuple[Hashable, ...]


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
    route, addresses, shared = find_route(context, function, options, operands, progress)
    if shared or route.on_host:
        return _call_outside(context, route, operands, addresses, shared)
    for step in route.steps:
        step.run(context, operands, addresses)
    return operands[0]


def find_route(
    context: Context,
    function: RouteFunction,
    options: Options,
    values: list[Any],
    progress: bool = False,
) -> tuple[Route, list[int], list[Storage]]:
    """Also gives the slots' addresses, and the storages that another API shares."""
    if context.queue.failure:
        raise DeviceError(context.queue.failure)
    signature: list[Any] = [function, options, progress]
    addresses, shared, relations = [], [], {}
    streams, dst = progress, values[0]
    written = dst._storage if isinstance(dst, View) else None
    for value in values:
        if isinstance(value, View):
            storage, address = value._storage, value._address
            if storage.pool.context is not context:
                return _with_sources_fetched(context, function, options, values, progress)
            signature += value._layout, address % ALIGNMENT, storage.pool
            # Views of one pinned array each have a storage of their own.
            may_meet = addresses and (storage is written or (written and storage.pool.on_host))
            if may_meet and spans_meet(value._span, dst._span):
                relations[len(addresses)] = SAME_START if address == dst._address else OVERLAPPING
            addresses.append(address)
            if storage.handover:
                shared.append(storage)
        elif isinstance(value, np.ndarray):
            signature.append(host_layout(value.shape, value.strides, value.dtype))
            streams = streams or is_worth_pinning(context, value)
            addresses.append(0)
        elif isinstance(value, Bundle):
            signature += value.layouts, value.pools
            if written in value.storages:
                relations[len(addresses)] = OVERLAPPING
            if context.cuda:
                shared += [each for each in value.storages if each.handover]
            addresses.append(0)
        else:
            signature.append(value is None)
            addresses.append(value)
    if dst is not None and not (dst._writable if written else dst.flags.writeable):
        raise ValueError("assignment destination is read-only")
    if relations or streams:
        signature += streams, *relations.items()

    key, cache = tuple(signature), context.routes
    route = cache.recent.get(key)
    if route is None:
        route = cache.older.get(key) or _build(
            context, function, options, values, relations, streams, progress
        )
        cache.add(key, route, 1 + len(values) + sum(map(_weight, values)))
    if route.temporaries:
        values += route.temporaries
        addresses += route.temporaries
    return route, addresses, shared


def _weight(value: Any) -> int:
    return len(value.layouts) if type(value) is Bundle else 0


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


def _with_sources_fetched(
    context: Context, function: RouteFunction, options: Options, values: list[Any], progress: bool
) -> tuple[Route, list[int], list[Storage]]:
    """Arrays on other devices come over by way of the host, or by CUDA where it is in use."""
    from vkcopy.engine.copies import downloaded  # which is itself a call

    assert not isinstance(values[0], View) or values[0]._context is context
    recording.refuse_while_recording("a copy between devices")
    for slot, value in enumerate(values):
        if isinstance(value, View) and value._context is not context:
            bridge = context.cuda or value._context.cuda
            near = bridge.move(value, context) if bridge else None
            values[slot] = downloaded(value) if near is None else near
    return find_route(context, function, options, values, progress)


def _call_outside(
    context: Context, route: Route, values: list[Any], addresses: list[int], shared: list[Storage]
) -> Any:
    """Runs a route with operands that something besides the device uses: the host, or CUDA."""
    if route.on_host:
        recording.refuse_while_recording("a host array")
    dst, sources = values[0], values[1:]
    if shared and not recording.current():
        written = (
            {dst._storage: dst._span} if isinstance(dst, View) and dst._storage.handover else {}
        )
        with HandedOver(context, shared, written):
            fetched = run_steps(context, route, values, addresses)
    else:
        fetched = run_steps(context, route, values, addresses)
    if isinstance(dst, np.ndarray):
        fetched += [(each._storage.lease, each._span) for each in sources if isinstance(each, View)]
        context.faults.raise_marked(fetched)
        return dst
    return values[0]


def run_steps(
    context: Context, route: Route, values: list[Any], addresses: list[int]
) -> Downloaded:
    fetched: Downloaded = []
    for step in route.steps:
        fetched += step.run(context, values, addresses) or ()
    return fetched


class Subcalls:
    """The calls that a step makes for the parts of its job. Their faults wait for the job's end."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.fetched: Downloaded = []

    def __call__(self, function: RouteFunction, options: Options, *operands: Any) -> Any:
        values = list(operands)
        route, addresses, _ = find_route(self.context, function, options, values)
        if route.on_host:
            recording.refuse_while_recording("a host array")
        self.fetched += run_steps(self.context, route, values, addresses)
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
