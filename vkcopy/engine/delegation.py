"""A step for jobs whose parts depend on more than the signature, such as where arrays overlap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from vkcopy.engine.builder import Builder
from vkcopy.engine.calls import Subcalls
from vkcopy.engine.refs import Ref
from vkcopy.engine.steps import Downloaded, Step, real
from vkcopy.planner.plan import KernelPlan
from vkcopy.runtime.context import Context


class Delegate(Step):
    def __init__(self, what: str, function: Callable[..., None], refs: Sequence[Ref]) -> None:
        self.what = what
        self.function = function
        self.refs = refs

    def run(self, context: Context, values: list[Any], addresses: list[int]) -> Downloaded:
        subcall = Subcalls(context)
        self.function(subcall, *[real(ref, values) for ref in self.refs])
        return subcall.fetched

    def explain(self, context: Context, values: list[Any]) -> list[str | KernelPlan]:
        return [self.what]


def delegate(b: Builder, what: str, function: Callable[..., None], *refs: Ref) -> None:
    """When the route runs, `function` gets a `Subcalls` and the operands that `refs` stand for."""
    b.steps.append(Delegate(what, function, refs))
