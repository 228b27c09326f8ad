"""Plans for shaders/transpose.comp.

Memory is fast only in long runs. Where the source is dense along some axes and the destination
along others, each side's axes count as one flat axis, and the copy is a stack of *matrices*:

            across: the source's dense axes -->
          +-----------+-----------+      A *row* is a run of the source. A column, which is a run
    down: | 1a        | 2a        |      of the destination, is called a *line* once it is turned.
    the   | . . . . . | . . . . . |
    desti-| 1b        | 2b        |      A group takes a few *tiles*: here group 1 takes a and b.
    nation+===========+===========+      Where one tile has all rows, it goes across instead.
    's    | 3a        | 4a        |
          :           :           :

If lines start within a sector, a tile stops each at a sector's start, and *carries* the rest over
to the tile below. So that groups can hand over in the same way, they share a *halo* of rows (=).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES, Scaling
from vkcopy.core.abi.transpose import TRANSPOSE, WAY, TransposeJob
from vkcopy.core.arithmetic import ceil_div, common_alignment, round_up
from vkcopy.planner.axes import Axis, Box, Offsets, moved
from vkcopy.planner.conversion import Conversion, pipeline_for
from vkcopy.planner.plan import Dispatch, Pipeline, encode_axes, encode_table, reciprocal
from vkcopy.planner.tuning import Tuning

MOST_PACKS = 128  # in a tile's line; every group has that many invocations
MARGIN_WORDS = 12  # for a pack that ends past the last line


class Matrices(NamedTuple):
    """A copy's axes by their roles, each role's fastest first. The source runs forwards across."""

    axes: list[Axis]  # across, down, and those that pick a matrix
    across_end: int
    down_end: int
    columns: int
    rows: int
    offsets: Offsets

    @property
    def count(self) -> int:  # type: ignore[override]
        return prod([axis.extent for axis in self.axes[self.down_end :]])

    def line_alignment(self, dst_phase: int) -> int:
        others = self.axes[: self.across_end] + self.axes[self.down_end :]
        start = dst_phase + self.offsets[0]
        return common_alignment(start, [axis.dst for axis in others], SECTOR_BYTES)

    def row_alignment(self, src_phase: int) -> int:
        others = self.axes[self.across_end :]
        return common_alignment(src_phase + self.offsets[1], [axis.src for axis in others], 4)


class Roles(NamedTuple):
    """Axes by their numbers in a box."""

    across: list[int]
    down: list[int]


class Tile(NamedTuple):
    """The fields that TransposeJob also has mean the same here."""

    lanes: int
    lines: int
    height: int
    boundary: int
    halo: int
    goes_down: bool


def roles_of(box: Box, conversion: Conversion) -> Roles | None:
    """None unless each side is dense along an axis of its own."""
    axes, dst_run, src_run = box.axes, conversion.dst_size, conversion.src_size
    if conversion.scaling is Scaling.BY_ARRAYS or len(axes) < 2 or axes[0].dst != dst_run:
        return None
    free = {abs(axis.src): number for number, axis in enumerate(axes) if number}
    across: list[int] = []
    down = [0]
    dst_run *= axes[0].extent
    while True:
        wider, longer = free.get(src_run), len(down)
        can_widen = wider is not None and wider not in down
        can_lengthen = longer < len(axes) and axes[longer].dst == dst_run and longer not in across
        # Both sides may want the same axis, so the one whose run is shorter picks first.
        if can_lengthen and across and (dst_run <= src_run or not can_widen):
            down.append(longer)
            dst_run *= axes[longer].extent
        elif can_widen and wider is not None:
            across.append(wider)
            src_run *= axes[wider].extent
        else:
            return Roles(across, down) if across else None


def matrices_of(box: Box, roles: Roles) -> Matrices:
    axes, offsets = list(box.axes), box.offsets
    for number in roles.across:
        if (axis := axes[number]).src < 0:  # only the order of the lines changes
            offsets = moved(offsets, axis, axis.extent - 1)
            axes[number] = axis.resized(axis.extent, -1)
    across, down = [axes[n] for n in roles.across], [axes[n] for n in roles.down]
    others = [axis for n, axis in enumerate(axes) if n >= len(down) and n not in roles.across]
    columns, rows = prod([a.extent for a in across]), prod([a.extent for a in down])
    ends = len(across), len(across) + len(down)
    return Matrices(across + down + others, *ends, columns, rows, offsets)


def beats_tables(tuning: Tuning, of: Matrices, conversion: Conversion, dst_phase: int) -> bool:
    """The tiled kernel does worse on long runs and odd lines. But its tiles take any shape, and
    its runs can go on through an axis that both sides want."""
    own, alignment = tuning.transposes, of.line_alignment(dst_phase)
    if of.columns * conversion.src_size < SECTOR_BYTES or of.rows < own.least_rows:
        return False
    if of.rows * of.columns * of.count * conversion.dst_size < own.closely_judged_bytes:
        return True
    pipeline = _pipeline(tuning, conversion)
    tile = _tile(tuning, pipeline, conversion, of, alignment)
    tiles = ceil_div(of.columns, tile.lines) * ceil_div(of.rows, tile.height)
    fill = of.rows * of.columns / (tiles * pipeline.items_a_group * tile.lines // tile.lanes)
    if tile.boundary > 1:
        is_wide = of.columns * conversion.src_size >= own.least_odd_row_bytes
        return is_wide and of.rows >= own.least_odd_rows and fill >= own.least_odd_fill
    return fill >= own.least_fill and conversion.src_size <= own.widest_element


def transposed(
    tuning: Tuning,
    of: Matrices,
    conversion: Conversion,
    phases: Sequence[int],
    traffic: int,
    room: Matrices | None = None,
) -> Dispatch:
    """`traffic` is that of one element. With `room`, the tiles are those of that larger copy."""
    own, room, pack = tuning.transposes, room or of, conversion.widest_pack
    pipeline = _pipeline(tuning, conversion)
    tile = _tile(tuning, pipeline, conversion, room, room.line_alignment(phases[0]))
    reach, across = room.rows + tile.boundary - 1, ceil_div(room.columns, tile.lines)

    tiles = across * ceil_div(room.rows, tile.height) * room.count
    narrows = conversion.dst_size < conversion.src_size  # so a tile moves fewer bytes
    steps = own.carrying_steps if tile.halo else own.steps + narrows
    steps = max(1, min(steps, tiles // own.least_groups))
    down, height = 1, tile.height
    if tile.goes_down:
        down = ceil_div(reach - tile.halo, steps * height - tile.halo)
        rows_each = ceil_div(reach - tile.halo, down) + tile.halo
        steps = ceil_div(rows_each, height)
        evened = round_up(ceil_div(rows_each, steps), _row_quantum(pipeline, conversion, tile.halo))
        height = max(evened, 2 * tile.halo)

    # Neighbours that share a sector should run together, so the shorter way comes first.
    bias = own.across_bias if room.across_end > 1 else 1
    across_first = room.columns * conversion.src_size < bias * room.rows * conversion.dst_size
    near, far = (across, down) if across_first else (down, across)
    odd_rows = room.row_alignment(phases[1]) < 4
    job = TransposeJob(
        of.rows,
        of.columns,
        near * far * of.count,
        near,
        reciprocal(near),
        far,
        reciprocal(far),
        height,
        (height + tile.halo) * conversion.src_size // 4 | 1,
        tile.lanes,
        height // pack if tile.goes_down else ceil_div(reach, pack),
        tile.boundary,
        steps,
        WAY.pack(goes_down=tile.goes_down, across_first=across_first, odd_rows=odd_rows),
        of.across_end,
        of.down_end,
        len(of.axes),
    )
    return Dispatch(
        pipeline,
        job.total if tile.goes_down else ceil_div(job.total, steps),
        of.offsets,
        TRANSPOSE.parameters(job, encode_axes(of.axes[: TRANSPOSE.axes])),
        encode_table(of.axes) if len(of.axes) > TRANSPOSE.axes else b"",
        of.rows * of.columns * of.count * traffic,
    )


@cache
def _pipeline(tuning: Tuning, conversion: Conversion) -> Pipeline:
    own, lane_bytes = tuning.transposes, max(4, conversion.src_size)
    group_size = own.byte_group_size if conversion.src_size == 1 else own.group_size
    group_size = min(group_size, tuning.limits.group_size)
    loads = min(own.loads, own.load_bytes // lane_bytes)
    words = group_size * (loads * lane_bytes // 4 + own.spare_words) + conversion.lookup_words
    constants = conversion.widest_pack, loads, words
    return pipeline_for(tuning, TRANSPOSE, conversion, *constants, group_size=group_size)


def _row_quantum(pipeline: Pipeline, conversion: Conversion, halo: int) -> int:
    """Tiles that lie below each other hold whole loads, and write whole sectors."""
    return max(pipeline.constants.unroll, halo, SECTOR_BYTES // conversion.dst_size)


def _tile(
    tuning: Tuning, pipeline: Pipeline, conversion: Conversion, of: Matrices, alignment: int
) -> Tile:
    """The widest whose lines have the length that suits their alignment."""
    own, dst_size, src_size = tuning.transposes, conversion.dst_size, conversion.src_size
    group_size, loads = pipeline.constants.group_size, pipeline.constants.unroll
    pack, (shared_words,) = conversion.widest_pack, pipeline.own
    lane_bytes, is_odd = max(4, src_size), alignment < SECTOR_BYTES
    line_bytes, row_bytes = own.odd_tile_bytes if is_odd else own.tile_bytes
    wanted = line_bytes // dst_size
    if 2 * of.rows <= 3 * wanted:  # a second tile would be mostly empty
        wanted, row_bytes = of.rows, own.tile_bytes[1]
    most_lanes = min(group_size // ceil_div(wanted, loads), row_bytes // lane_bytes)
    words = shared_words - conversion.lookup_words - MARGIN_WORDS
    sector_halo = max(4, SECTOR_BYTES // dst_size) * is_odd
    quantum = _row_quantum(pipeline, conversion, sector_halo)

    while True:
        lanes = _even_lanes(ceil_div(of.columns * src_size, lane_bytes), most_lanes, lane_bytes)
        lines = lanes * lane_bytes // src_size
        most_rows = min(group_size // lanes * loads, (MOST_PACKS - 1) * pack)
        # A line takes a word in its list, and may take one to make the pitch odd. A row takes its
        # own words, and one in its list, or going down, one in each of two.
        free, row_words = words - 2 * lines - lanes, lanes * lane_bytes // 4
        height = round_up(of.rows, loads)
        if height <= min(most_rows, free // (row_words + 1)):
            return Tile(lanes, lines, height, pack if alignment < pack * dst_size else 1, 0, False)
        free -= (lines + 1) * sector_halo * src_size // 4
        height = min(most_rows, free // (row_words + 2)) // quantum * quantum
        if height >= max(quantum, 2 * sector_halo):
            return Tile(lanes, lines, height, sector_halo or 1, sector_halo, True)
        most_lanes = lanes * 3 // 4


def _even_lanes(total: int, most: int, lane_bytes: int) -> int:
    """About equal for all tiles across, and in whole sectors if that gives up little."""
    if total <= most:
        return total
    sector = SECTOR_BYTES // lane_bytes
    quantum = sector if most % sector * 4 <= most else 1
    return round_up(ceil_div(total, ceil_div(total, most - most % quantum)), quantum)
