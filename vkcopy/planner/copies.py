"""Chooses the kernel for a copy, from both sides' layouts."""

from vkcopy.core.abi.common import Scaling
from vkcopy.core.layout import Layout
from vkcopy.planner import runs
from vkcopy.planner.axes import Axis, parts, simplified
from vkcopy.planner.conversion import NO_EFFECTS, Effects, conversion_of
from vkcopy.planner.plan import KernelPlan
from vkcopy.planner.tiles.dispatch import plan_tiles, wants_tiles
from vkcopy.planner.tuning import Tuning


def plan_copy(
    tuning: Tuning,
    dst: Layout,
    src: Layout,
    phases: tuple[int, int] = (0, 0),
    effects: Effects = NO_EFFECTS,
    *factors: Layout,
) -> KernelPlan:
    """Operands are aligned to their elements. Shapes that differ pair up in C order."""
    conversion = conversion_of(dst.dtype, src.dtype, effects)
    if not dst.size:
        return KernelPlan("contiguous", [Axis(0, 0, 0)], ())
    if dst.shape != src.shape:
        return runs.plan_reshape(tuning, dst, src, conversion)

    box = simplified(dst, src, *factors)
    axes = box.axes
    dense = not axes or (len(axes) == 1 and axes[0][1:3] == (dst.itemsize, src.itemsize))
    if dense and conversion.scaling is not Scaling.BY_ARRAYS:
        kernel, plan_part = "scale" if conversion.scaling else "contiguous", runs.contiguous
        traffic = max(dst.itemsize + src.itemsize, conversion.least_traffic)
    elif axes and wants_tiles(tuning, box, conversion):
        return KernelPlan("tiled", axes, plan_tiles(tuning, box, conversion, phases))
    else:
        kernel, plan_part = "strided", runs.strided
        traffic = runs.element_traffic(axes, conversion)
    boxes = parts(tuning.limits, box, traffic)
    dispatches = [plan_part(tuning, each, conversion, phases, traffic) for each in boxes]
    return KernelPlan(kernel, axes, dispatches)
