"""Says which copies want tiles, and which of the two kernels copies them."""

from collections.abc import Sequence

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.planner.axes import Box
from vkcopy.planner.conversion import Conversion
from vkcopy.planner.plan import Dispatch
from vkcopy.planner.runs import element_traffic
from vkcopy.planner.tiles.strips.dispatch import LONGEST_DST_STEP, gains_by_carrying, plan_strips
from vkcopy.planner.tiles.tables.dispatch import plan_tables
from vkcopy.planner.tuning import Tuning


def wants_tiles(tuning: Tuning, box: Box, conversion: Conversion) -> bool:
    inner = box.axes[0]
    far = least_step = conversion.src_size + SECTOR_BYTES + 1
    reach = 0
    for extent, dst, src, _, _ in box.axes:
        if dst <= reach:
            return False  # the destination's axes interleave, so they make no runs
        reach = (extent - 1) * dst
        if 0 < abs(src) < least_step:
            least_step = abs(src)
    if least_step == far or inner.dst > LONGEST_DST_STEP:
        return False  # on one side no two elements lie close, so a tile would save nothing
    if abs(inner.src) > least_step:
        return True
    if box.size * conversion.dst_size < tuning.small_copy_bytes:
        return False
    shared_run = inner.dst == conversion.dst_size and inner.src in (0, conversion.src_size)
    return not shared_run or inner.extent * inner.dst < tuning.tiles.long_run_bytes


def plan_tiles(
    tuning: Tuning, box: Box, conversion: Conversion, phases: Sequence[int]
) -> list[Dispatch]:
    traffic = element_traffic(box.axes, conversion)
    is_small = box.size * traffic < tuning.tiles.tables_from_bytes
    if is_small or gains_by_carrying(tuning, box, conversion, phases):
        return plan_strips(tuning, box, conversion, phases, traffic)
    return plan_tables(tuning, box, conversion, phases)
