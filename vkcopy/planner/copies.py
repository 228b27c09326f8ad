"""Chooses the kernel for a copy, from both sides' layouts."""

from collections.abc import Sequence

from vkcopy.core.abi.common import SECTOR_BYTES, Scaling
from vkcopy.core.layout import Layout
from vkcopy.planner import runs, squares, transposes
from vkcopy.planner.axes import Axis, Box, parts, simplified
from vkcopy.planner.conversion import NO_EFFECTS, Conversion, Effects, conversion_of
from vkcopy.planner.matrices import matrices_of, roles_of
from vkcopy.planner.plan import Dispatch, KernelPlan
from vkcopy.planner.tiles.dispatch import plan_tiles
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
    traffic = runs.element_traffic(box.axes, conversion)
    is_small = box.size * conversion.dst_size < tuning.small_copy_bytes
    if is_one_run(box, conversion):
        kernel, plan_part = "scale" if conversion.scaling else "contiguous", runs.contiguous
    elif _suits_transposing(tuning, box, conversion, phases, is_small):
        kernel, plan_part = "tiled", _transposed
    elif not is_small and _wants_tables(tuning, box, conversion):
        return KernelPlan("tiled", box.axes, plan_tiles(tuning, box, conversion, phases))
    else:
        kernel, plan_part = "strided", runs.strided
    boxes = parts(tuning.limits, box, traffic)
    dispatches = [plan_part(tuning, each, conversion, phases, traffic) for each in boxes]
    return KernelPlan(kernel, box.axes, dispatches)


def is_one_run(box: Box, conversion: Conversion) -> bool:
    axes = box.axes
    dense = not axes or (len(axes) == 1 and axes[0][1:3] == conversion[:2])
    return dense and conversion.scaling is not Scaling.BY_ARRAYS


def _suits_transposing(
    tuning: Tuning, box: Box, conversion: Conversion, phases: Sequence[int], is_small: bool
) -> bool:
    roles = roles_of(box, conversion)
    if not roles or is_small:
        return bool(roles)
    matrices = matrices_of(box, roles)
    in_squares = squares.suits(tuning, matrices, conversion, phases)
    return in_squares or transposes.beats_tables(tuning, matrices, conversion, phases[0])


def _transposed(
    tuning: Tuning, box: Box, conversion: Conversion, phases: Sequence[int], traffic: int
) -> Dispatch:
    if not (roles := roles_of(box, conversion)):  # a part that has lost an axis
        return runs.strided(tuning, box, conversion, phases, traffic)
    matrices = matrices_of(box, roles)
    if squares.suits(tuning, matrices, conversion, phases):
        return squares.in_squares(tuning, matrices, conversion, traffic)
    return transposes.transposed(tuning, matrices, conversion, phases, traffic)


def _wants_tables(tuning: Tuning, box: Box, conversion: Conversion) -> bool:
    if not box.axes:
        return False
    inner = box.axes[0]
    far = least_step = conversion.src_size + SECTOR_BYTES + 1
    reach = 0
    for extent, dst, src, _, _ in box.axes:
        if dst <= reach:
            return False  # the destination's axes interleave, so they make no runs
        reach = (extent - 1) * dst
        if 0 < abs(src) < least_step:
            least_step = abs(src)
    if least_step == far:
        return False  # no two of the source's elements lie close, so a tile would save nothing
    own = tuning.tiles
    shared_run = inner.dst == conversion.dst_size and abs(inner.src) <= 2 * conversion.src_size
    is_long = inner.extent >= own.long_run or inner.extent * inner.dst >= own.long_run_bytes
    return abs(inner.src) > least_step or not (shared_run and is_long)
