"""Routes that copy many inputs into neighbouring parts of one destination."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

from vkcopy.core.layout import Layout, dense
from vkcopy.engine import copies
from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import Subcalls
from vkcopy.engine.delegation import delegate
from vkcopy.engine.growth.families import growable
from vkcopy.engine.host.inputs import join_in_parts
from vkcopy.engine.joining import Joined, Joining, Memo, checked
from vkcopy.engine.operands import Bundle, Operand, with_layout
from vkcopy.engine.refs import BundleRef, Place, Ref
from vkcopy.planner import joins as plans


@growable
def join(b: Builder, out: Ref | None, *rest: Any) -> None:
    """Takes the inputs, singly or as one bundle, and then the fields of a `Joining`."""
    *inputs, axis, stacks, dtype, casting = rest
    bundle = inputs[0] if isinstance(inputs[0], BundleRef) else None
    layouts = bundle.layouts if bundle else [each.layout for each in inputs]
    joined = checked(layouts, Joining(axis, stacks, dtype, casting), out.layout if out else None)
    dst = out or b.result(dense(joined.shape, joined.dtype))
    if not dst.layout.size:
        return
    too_far = dst.place is Place.HOST and dst.layout.nbytes > b.context.limits.buffer_bytes
    if too_far or (not bundle.readable if bundle else Place.HOST in [a.place for a in inputs]):
        in_parts = partial(join_in_parts, join=join, joined=joined)
        delegate(b, "join a part at a time", in_parts, dst, *inputs)
    elif not bundle:
        _join_singly(b, dst, inputs, joined)
    elif plans.wants_interleave(b.tuning, dst.layout, len(layouts), joined.axis):
        delegate(b, "join the inputs singly", partial(_unbundled, how=joined.again), dst, bundle)
    else:
        _join_bundle(b, dst, bundle, joined)


def _unbundled(subcall: Subcalls, dst: Operand, bundle: Bundle, how: Joining) -> None:
    subcall(join, how, dst, *bundle.members)


def _join_singly(b: Builder, dst: Ref, inputs: list[Ref], joined: Joined) -> None:
    direct = copies.writable(b, dst)
    inputs = [copies.readable(b, each, direct) for each in inputs]
    layouts = [each.layout for each in inputs]
    if plans.wants_interleave(b.tuning, direct.layout, len(inputs), joined.axis):
        _interleave(b, direct, [each for each in inputs if each.layout.size], joined.axis)
    elif b.is_exact and (plan := plans.plan_listed(b.tuning, direct.layout, layouts, joined.axis)):
        b.run(plan, direct, *inputs)
    else:
        step, start = b.step(direct), 0
        for src, extent in zip(inputs, joined.extents):
            part = direct.with_layout(*joined.part(direct.layout, src.layout, start))
            copies.copy(b, part, src, step=step)
            start += extent
    copies.write_back(b, dst, direct)


def _interleave(b: Builder, dst: Ref, inputs: list[Ref], split: int) -> None:
    types = {each.layout.dtype for each in inputs}
    dtype = types.pop() if len(types) == 1 else dst.layout.dtype
    for number, src in enumerate(inputs):
        ready = src.layout.dtype == dtype and src.place is Place.DEVICE
        if not ready or not plans.interleavable(b.tuning, src.layout, split):
            inputs[number] = copies.contiguous_copy(b, src, dtype)
    rows: list[Any] = [plans.as_rows(each.layout, split) for each in inputs]
    step = b.run(plans.plan_interleave(b.tuning, dst.layout, rows), dst, b.addresses_of(inputs))
    for each in inputs:
        b.touch(step, each)


@lru_cache(maxsize=32)
def _table_rows(target: plans.Target) -> Memo:
    return Memo(partial(plans.table_row, target))


def _join_bundle(b: Builder, dst: Ref, bundle: BundleRef, joined: Joined) -> None:
    split, direct = joined.axis, copies.writable(b, dst)
    if not (grid := plans.grid_of(direct.layout, split)):
        direct = b.temporary(dense(dst.shape, dst.layout.dtype))
        grid = plans.grid_of(direct.layout, split)
        assert grid
    target = plans.target_of(b.tuning, grid, split, len(bundle.layouts))
    rows = list(map(_table_rows(target).__getitem__, bundle.layouts))
    alone = [] if all(rows) else [number for number, row in enumerate(rows) if not row]
    for number in alone:
        rows[number] = plans.skipped_row(bundle.layouts[number], split)

    addresses = b.addresses_of([bundle])
    step = b.step(direct)
    b.touch(step, bundle)
    for dtype in joined.types:
        own = rows
        if len(joined.types) > 1:
            pairs = zip(rows, bundle.layouts)
            own = [r if a.dtype == dtype else plans.skipped_row(a, split) for r, a in pairs]
        b.run(plans.plan_join(target, grid, dtype, own), direct, addresses, step=step)
    if alone:
        starts = list(accumulate(joined.extents, initial=0))
        parts = {n: joined.part(direct.layout, bundle.layouts[n], starts[n]) for n in alone}
        delegate(
            b,
            f"copy {len(alone)} inputs singly",
            partial(_copy_singly, parts=parts),
            direct,
            bundle,
        )
    copies.write_back(b, dst, direct)


def _copy_singly(
    subcall: Subcalls, dst: Operand, bundle: Bundle, parts: dict[int, tuple[Layout, int]]
) -> None:
    members: Sequence[Operand] = bundle.members
    for number, part in parts.items():
        subcall(copies.copy, (), with_layout(dst, *part), members[number])
