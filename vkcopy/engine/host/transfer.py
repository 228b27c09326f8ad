"""Runs a route on large host operands: on pinned memory, through staging, or by the CPU alone."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from vkcopy.engine.builder import Builder, RouteFunction
from vkcopy.engine.calls import Options, Subcalls
from vkcopy.engine.explaining import explained_steps
from vkcopy.engine.host import pieces, pipeline
from vkcopy.engine.host.overlap import may_overlap
from vkcopy.engine.host.staging import (
    Staged,
    mapped_array,
    staging_layouts,
    wait_for_results,
    with_pinned_views,
)
from vkcopy.engine.operands import Operand, host_bytes, layout_of
from vkcopy.engine.refs import Place, Ref
from vkcopy.engine.steps import Downloaded, Step, real
from vkcopy.engine.view import View
from vkcopy.planner.plan import KernelPlan
from vkcopy.runtime.context import Context


class Way(Enum):
    MAPPED = "copy with the CPU, in unified memory"
    PINNED = "run on pinned memory"
    STAGED = "stream through staging"


def stream(
    b: Builder,
    function: RouteFunction,
    options: Options,
    *refs: Ref,
    rank: int | None = None,
    one_pass: bool = False,
    plain: bool = False,
    keeps: bool = False,
) -> None:
    """Runs `function` on matching pieces of the operands: the destination, arrays, then words.

    The arrays share their first `rank` axes, by default all. Later axes are never cut.
    `one_pass` promises that the function needs no temporary for operands that are aligned and
    apart, and `plain` that it only moves bits. With `keeps` it reads the destination too.
    """
    b.steps.append(Stream(function, options, refs, rank, one_pass, plain, keeps, b.progress))


class Stream(Step):
    def __init__(
        self,
        function: RouteFunction,
        options: Options,
        refs: Sequence[Ref],
        rank: int | None,
        one_pass: bool,
        plain: bool,
        keeps: bool,
        progress: bool,
    ) -> None:
        self.function = function
        self.options = options
        self.arrays = [ref for ref in refs if ref.place is not Place.WORD]
        self.words = refs[len(self.arrays) :]
        self.rank = rank
        self.one_pass = one_pass
        self.plain = plain
        self.keeps = keeps
        self.progress = progress

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> Downloaded:
        operands = [real(ref, values) for ref in self.arrays]
        words, subcall = [addresses[ref.slot] for ref in self.words], Subcalls(context)
        way, piece_bytes, seen = self._choose(context, operands)
        pinned = [new for old, new in zip(operands, seen) if new is not old]

        def operation(*views: View) -> None:
            subcall(self.function, self.options, *views, *words)
            if views[0]._storage.pool.on_host:
                subcall.fetched.append((views[0]._storage.lease, views[0]._span))

        for view in pinned:
            view._storage.flush()
        if way is Way.MAPPED:
            self._move_mapped(subcall, operands, piece_bytes)
        elif way is Way.STAGED:
            new_piece = partial(pipeline.StagedPiece, context, operation, bool(pinned), self.keeps)
            pipeline.run(subcall, new_piece, operands, piece_bytes, self.rank, self.progress)
        elif sum(map(host_bytes, operands)) <= piece_bytes:
            operation(*seen)
        else:
            for parts, _ in pieces.cut(subcall, operands, self.rank, piece_bytes):
                operation(*with_pinned_views(context, parts))
                context.queue.flush()
        if seen[0] is not operands[0]:
            wait_for_results(context)
            seen[0]._storage.invalidate()
        elif pinned:
            context.queue.wait()
        return subcall.fetched

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        operands = [_stand_in(context, ref, values) for ref in self.arrays]
        way, piece_bytes, _ = self._choose(context, operands)
        if way is Way.MAPPED:
            return [way.value]
        keys = list(pieces.keys(operands, self.rank, piece_bytes))
        parts = with_pinned_views(context, pieces.parts_at(operands, keys[0]))
        views = [
            a if isinstance(a, View) else Staged(context, a, staging_layouts(layout_of(a)))
            for a in parts
        ]
        inner = explained_steps(context, self.function, self.options, views + [0] * len(self.words))
        return [f"{way.value} in {len(keys)} piece(s), of which the first is:", *inner]

    def _choose(self, context: Context, operands: list[Operand]) -> tuple[Way, int, list[Any]]:
        """The way, the bytes in a piece, and the operands with views for those that are pinned."""
        limits = context.limits
        hosts = [each for each in operands if isinstance(each, np.ndarray)]
        if self.plain and limits.unified_memory and _is_one_linear_pass(*operands):
            return Way.MAPPED, limits.piece_bytes, operands
        # Beside a byte-swapped array, a pinned one's view could hide an overlap.
        native = all([each.dtype.isnative for each in hosts])
        seen = with_pinned_views(context, operands) if native else operands
        views = [each for each in seen if isinstance(each, View)]
        all_pinned = len(views) == len(seen)
        if self.progress or not all_pinned or any(may_overlap(hosts[0], a) for a in hosts[1:]):
            return Way.STAGED, self._staged_piece_bytes(limits.piece_bytes, operands), seen
        # With nothing to stage, pieces need no waits. They only bound temporaries and submits.
        whole = self.one_pass and all([each._aligned for each in views])
        return Way.PINNED, limits.bus_bytes if whole else limits.piece_bytes, seen

    def _staged_piece_bytes(self, usual: int, operands: Sequence[Operand]) -> int:
        (dst, *sources), total = operands, sum(map(host_bytes, operands))
        if not usual < total <= 4 * usual:
            return usual
        if isinstance(dst, View):
            # An upload does not wait for the GPU, so in a short one more pieces only cost more.
            return 2 * usual if self.one_pass and dst._aligned else usual
        # A download's threads idle until its first piece lands, so it has at least four.
        return total // 4 + 1 if all([isinstance(each, View) for each in sources]) else usual

    def _move_mapped(self, subcall: Subcalls, operands: list[Operand], piece_bytes: int) -> None:
        if isinstance(src := operands[1], View):
            wait_for_results(subcall.context)
            subcall.fetched.append((src._storage.lease, src._span))
        else:
            subcall.context.queue.wait()
        arrays = [mapped_array(each) if isinstance(each, View) else each for each in operands]
        pipeline.run(subcall, pipeline.Piece, arrays, piece_bytes, None, self.progress)


def _is_one_linear_pass(dst: Operand, src: Operand) -> bool:
    one_on_device = isinstance(dst, View) != isinstance(src, View)
    staged = any(isinstance(each, View) and each._storage.pool.on_host for each in (dst, src))
    return (
        one_on_device and not staged and layout_of(dst).compact.same_steps(layout_of(src).compact)
    )


def _stand_in(context: Context, ref: Ref, values: list[Any]) -> Operand:
    """The operand, or for a temporary that does not exist yet, a view of no memory."""
    if isinstance(values[ref.slot], View | np.ndarray):
        return real(ref, values)
    storage = context.memory.arrays.allocate(0)
    return View(storage, storage.address + ref.phase, ref.layout)
