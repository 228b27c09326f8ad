"""Runs the stages, and packs the job."""

import struct
from collections.abc import Sequence
from functools import cache

from vkcopy.core.abi.common import Scaling
from vkcopy.core.abi.strips import STRIPS, Sharing, StripsJob
from vkcopy.planner.axes import Axis, Box, Offsets, moved, parts
from vkcopy.planner.conversion import Conversion, pipeline_for
from vkcopy.planner.plan import Dispatch, Pipeline, encode_axes, encode_table, reciprocal
from vkcopy.planner.tiles.strips.choice import choose
from vkcopy.planner.tiles.strips.roles import Roles
from vkcopy.planner.tiles.strips.sides import sides_of, sketch_of
from vkcopy.planner.tiles.strips.tile import Budget, Tile, budget_of, tile_of
from vkcopy.planner.tiles.strips.walk import Walk, walk_of
from vkcopy.planner.tuning import Tuning

LONGEST_DST_STEP = 0xFFFF


def plan_strips(
    tuning: Tuning, box: Box, conversion: Conversion, phases: Sequence[int], traffic: int
) -> list[Dispatch]:
    boxes = parts(tuning.limits, box, traffic)
    return [_dispatch(tuning, each, conversion, phases, traffic) for each in boxes]


@cache
def _means(tuning: Tuning, conversion: Conversion, stepped: bool) -> tuple[Budget, Pipeline]:
    own = tuning.tiles.strips
    budget, pack = budget_of(own, conversion), 1 if stepped else conversion.widest_pack
    constants = pack, budget.loads, own.shared_bytes // 4
    return budget, pipeline_for(tuning, STRIPS, conversion, *constants, group_size=own.group_size)


def gains_by_carrying(
    tuning: Tuning, box: Box, conversion: Conversion, phases: Sequence[int]
) -> bool:
    """Whether narrow elements are transposed into long lines that start almost anywhere.

    A tile that follows tables must then overlap its neighbour by a large part of itself.
    """
    if not conversion.moves_bits or conversion.src_size >= 4:
        return False
    own = tuning.tiles.strips
    _, _, tile, walk = _stages(tuning, box.axes, box.offsets, conversion, phases)
    is_odd = walk.halo > 0 and walk.alignment <= own.odd_line_bytes
    is_long = tile.units >= own.long_line_steps * tile.height
    return is_odd and is_long and tile.sharing is Sharing.BY_TRANSPOSING


def _stages(
    tuning: Tuning,
    axes: Sequence[Axis],
    offsets: Offsets,
    conversion: Conversion,
    phases: Sequence[int],
) -> tuple[Pipeline, Roles, Tile, Walk]:
    dst_start, src_start = phases[0] + offsets[0], phases[1] + offsets[1]
    sides = sides_of(axes, conversion.dst_size, conversion.src_size, dst_start, src_start)
    budget, pipeline = _means(tuning, conversion, sides.stepped)
    roles, row_target = choose(tuning.tiles.strips, budget, sketch_of(sides))
    tile = tile_of(budget, sides, roles, row_target)
    while not tile:  # the sketch's rows were rounded down further than these
        row_target //= 2
        tile = tile_of(budget, sides, roles, row_target)
    walk = walk_of(tuning.tiles.strips, budget, sides, roles, tile, pipeline.constants.pack)
    return pipeline, roles, tile, walk


def _dispatch(
    tuning: Tuning, box: Box, conversion: Conversion, phases: Sequence[int], traffic: int
) -> Dispatch:
    axes, offsets = box.axes, box.offsets
    if not axes or axes[0].dst > LONGEST_DST_STEP:  # a part may have lost its first axes
        axes = (Axis(1, conversion.dst_size, 0), *axes)
    pipeline, roles, tile, walk = _stages(tuning, axes, offsets, conversion, phases)

    listed, offsets = _listed_by_role(axes, offsets, roles, tile)
    columns_end = len(roles.columns)
    across_end = columns_end + len(roles.across)
    rows_end = across_end + len(roles.rows)
    fields = (
        walk.strips,
        tile.tiles_across,
        tile.width,
        tile.period,
        tile.lanes,
        tile.core_rows,
        tile.core_lines,
        tile.core_length,
        tile.height,
        walk.pitch,
        axes[0].dst,
        columns_end,
        across_end,
        rows_end,
        rows_end + len(roles.down),
        len(axes),
        walk.steps,
        walk.halo,
        walk.boundary,
        walk.slack,
        walk.skew,
        tile.sharing,
        walk.across_first,
    )
    job = tuple.__new__(StripsJob, fields)
    table = b""
    if conversion.scaling is Scaling.BY_ARRAYS:
        table = encode_table(listed, _factor_axis(axes, roles))
    elif len(axes) > STRIPS.axes:
        table = encode_table(listed)
    parameters = STRIPS.parameters(job, encode_axes(listed[: STRIPS.axes]))
    return Dispatch(pipeline, walk.groups, offsets, parameters, table, box.size * traffic)


def _listed_by_role(
    axes: Sequence[Axis], offsets: Offsets, roles: Roles, tile: Tile
) -> tuple[list[Axis], Offsets]:
    """The axes as the shader takes them, and offsets that put the source at a row's lowest byte."""
    listed = [axes[number] for number in roles.order]
    below = 0
    for position in range(len(roles.columns) + len(roles.across)):
        axis = listed[position]
        if axis.src > 0:
            continue
        if position < len(roles.columns):
            below += (axis.extent - 1) * axis.src
        else:  # only the order of the lines changes if an axis across is turned round
            offsets = moved(offsets, axis, axis.extent - 1)
            listed[position] = axis.resized(axis.extent, -1)
    if roles.splits:
        below += (tile.width - 1) * min(0, axes[roles.down[0]].src)
    return listed, (offsets[0], offsets[1] + below, *offsets[2:]) if below else offsets


def _factor_axis(axes: Sequence[Axis], roles: Roles) -> bytes:
    """The head of the table: see vkcopy/core/abi/strips.py."""
    for number in range(roles.line_core + len(roles.down)):
        if axes[number].first or axes[number].second:
            step = axes[number].dst // axes[0].dst
            return struct.pack("<3I", roles.order.index(number), step, reciprocal(step))
    return b""
