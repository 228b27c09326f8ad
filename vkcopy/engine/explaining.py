"""Says what a route does, from the same steps that would run."""

from dataclasses import dataclass, field
from typing import Any

from vkcopy.engine.builder import RouteFunction
from vkcopy.engine.calls import Options, find_route
from vkcopy.planner.plan import KernelPlan
from vkcopy.runtime.context import Context


@dataclass(frozen=True)
class Plan:
    """What a copy would do. Printing it shows the steps.

    Attributes:
        kernel: The kernel that does most: "contiguous", "scale", "strided", "tiled" or "select".
        shape: The shape that it sees after merging axes, slowest axis first.
        steps: A line for each step, in order.
    """

    kernel: str
    shape: tuple[int, ...]
    steps: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self.steps)


def explained_steps(
    context: Context, function: RouteFunction, options: Options, values: list[Any]
) -> list[str | KernelPlan]:
    (steps, _, _), _, _ = find_route(context, function, options, values, exact=True)
    return [line for step in steps for line in step.explain(context, values)]


def plan_of(lines: list[str | KernelPlan]) -> Plan:
    """The main kernel is the last that is more than a plain copy, as those serve temporaries."""
    plans = [line for line in lines if isinstance(line, KernelPlan)]
    main = max(reversed(plans), key=lambda plan: plan.kernel != "contiguous", default=None)
    kernel, shape = (main.kernel, main.shape) if main else ("contiguous", (0,))
    return Plan(kernel, shape, tuple(map(str, lines)))
