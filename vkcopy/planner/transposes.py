"""Plans for shaders/transpose.comp, which takes any of the matrices of matrices.py.

    +-----------+-----------+
    | 1a        | 2a        |      A group takes a few *tiles*: here group 1 takes a and b.
    | . . . . . | . . . . . |
    | 1b        | 2b        |      Where one tile has all rows of a large copy, a group goes
    +===========+===========+      across instead, which is a pipeline of its own.
    | 3a        | 4a        |
    :           :           :

If lines start within a sector, a tile stops each at a sector's start, and *carries* the rest over
to the tile below. So that groups can hand over in the same way, they share a *halo* of rows (=).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.core.abi.transpose import RECIPROCAL_BITS, TRANSPOSE, WAY, TransposeJob
from vkcopy.core.arithmetic import ceil_div, round_up
from vkcopy.planner.conversion import Conversion, pipeline_for
from vkcopy.planner.matrices import Matrices, is_across_first, numbering
from vkcopy.planner.plan import Dispatch, Pipeline, small_reciprocal
from vkcopy.planner.tuning import Tuning

MOST_PACKS = 127  # in a tile's line
MOST_LANES = 128  # in a row; the reciprocals are exact up to here
MARGIN_WORDS = 12  # for a pack that ends past the last line


class Tile(NamedTuple):
    """The fields that TransposeJob also has mean the same here."""

    lanes: int
    lines: int
    height: int
    boundary: int
    halo: int
    goes_down: bool
    cost: float  # for each element; 1 would be full tiles of endless rows and lines


def beats_tables(tuning: Tuning, of: Matrices, conversion: Conversion, dst_phase: int) -> bool:
    """The tiled kernel does worse on long runs and odd lines. But its tiles take any shape, and
    its runs can go on through an axis that both sides want."""
    own = tuning.transposes
    if of.columns * conversion.src_size < SECTOR_BYTES or of.rows < own.least_rows:
        return False
    if of.size * conversion.dst_size < own.large_bytes:
        return True
    is_odd = of.line_alignment(dst_phase) < SECTOR_BYTES
    is_tall = of.rows >= (own.least_odd_rows if is_odd else own.least_large_side)
    # The tiled kernel gathers single elements, which is slowest for bytes.
    return is_tall and (of.columns >= own.least_large_side or conversion.src_size == 1)


def transposed(
    tuning: Tuning,
    of: Matrices,
    conversion: Conversion,
    phases: Sequence[int],
    traffic: int,
    room: Matrices | None = None,
) -> Dispatch:
    """`traffic` is that of one element. With `room`, the tiles are those of that larger copy."""
    own, pack = tuning.transposes, conversion.widest_pack
    is_large = not room and of.size * conversion.dst_size >= own.large_bytes
    room = room or of
    tile = _tile(tuning, conversion, room, room.line_alignment(phases[0]))
    goes_across = is_large and not tile.goes_down
    pipeline = _pipeline(tuning, conversion, goes_across)
    reach, across = room.rows + tile.boundary - 1, ceil_div(room.columns, tile.lines)

    tiles = across * ceil_div(room.rows, tile.height) * room.count
    narrows = conversion.dst_size < conversion.src_size  # so a tile moves fewer bytes
    steps = own.carrying_steps if tile.halo else own.steps + narrows
    steps = max(1, min(steps, tiles // own.least_groups)) if tile.goes_down or goes_across else 1
    down, height, packs = 1, tile.height, ceil_div(reach, pack)
    if tile.goes_down:
        down = ceil_div(reach - tile.halo, steps * height - tile.halo)
        rows_each = ceil_div(reach - tile.halo, down) + tile.halo
        steps = ceil_div(rows_each, height)
        evened = round_up(ceil_div(rows_each, steps), _row_quantum(pipeline, conversion, tile.halo))
        height = max(evened, 2 * tile.halo)
        packs = height // pack

    lines_adjoin = of.across_end == 1 and of.axes[0].dst == of.rows * conversion.dst_size
    across_first = is_across_first(tuning, room, conversion)
    way = WAY.pack(
        across_first=across_first,
        odd_rows=room.row_alignment(phases[1]) < 4,
        odd_lines=tile.boundary > 1,
        has_halo=bool(tile.halo),
        as_one_run=goes_across and lines_adjoin and tile.boundary > 1 and of.rows > pack,
        steps=steps,
    )
    job = TransposeJob(
        of.rows,
        of.columns,
        *numbering(across, down, of.count, across_first),
        height,
        small_reciprocal(tile.lanes, RECIPROCAL_BITS),
        small_reciprocal(packs, RECIPROCAL_BITS),
        tile.lanes,
        packs,
        way,
        of.across_end,
        of.down_end,
        len(of.axes),
    )
    groups = ceil_div(job.total, steps) if goes_across else job.total
    return of.dispatch(pipeline, groups, job, of.size * traffic)


@cache
def _pipeline(tuning: Tuning, conversion: Conversion, goes_across: bool = False) -> Pipeline:
    own, lane_bytes = tuning.transposes, max(4, conversion.src_size)
    group_size = own.byte_group_size if conversion.src_size == 1 else own.group_size
    group_size = min(group_size, tuning.limits.group_size)
    loads = own.loads if lane_bytes == 4 else own.wide_loads
    words = group_size * (loads * lane_bytes // 4 + own.spare_words) + conversion.lookup_words
    halo = max(4, SECTOR_BYTES // conversion.dst_size)
    constants = conversion.widest_pack, loads, words, halo, goes_across
    return pipeline_for(tuning, TRANSPOSE, conversion, *constants, group_size=group_size)


def _row_quantum(pipeline: Pipeline, conversion: Conversion, halo: int) -> int:
    """Tiles that lie below each other hold whole loads, and write whole sectors."""
    return max(pipeline.constants.unroll, halo, SECTOR_BYTES // conversion.dst_size)


def _tile(tuning: Tuning, conversion: Conversion, of: Matrices, alignment: int) -> Tile:
    """The cheapest of a few widths, one of which lets a tile have all rows."""
    pipeline, lane_bytes = _pipeline(tuning, conversion), max(4, conversion.src_size)
    group_size, loads = pipeline.constants.group_size, pipeline.constants.unroll
    total = ceil_div(of.columns * conversion.src_size, lane_bytes)
    mosts = [width // lane_bytes for width in tuning.transposes.row_bytes]
    mosts.append(min(group_size // ceil_div(of.rows, loads), MOST_LANES) or 1)
    is_small = of.size * conversion.dst_size < tuning.small_copy_bytes
    tiles: dict[int, Tile | None] = {}
    for most in mosts:
        if (lanes := _even_lanes(total, most, lane_bytes)) not in tiles:
            tile = tiles[lanes] = _tile_with(tuning, pipeline, conversion, of, alignment, lanes)
            if tile and is_small:  # comparing would take longer than the copy
                return tile
    return min(filter(None, tiles.values()), key=attrgetter("cost"))


def _tile_with(
    tuning: Tuning,
    pipeline: Pipeline,
    conversion: Conversion,
    of: Matrices,
    alignment: int,
    lanes: int,
) -> Tile | None:
    """The tallest that fits the group and its shared memory, if any does."""
    own, dst_size, src_size = tuning.transposes, conversion.dst_size, conversion.src_size
    group_size, loads = pipeline.constants.group_size, pipeline.constants.unroll
    pack, (shared_words, odd_halo, _) = conversion.widest_pack, pipeline.own
    per_lane = max(1, 4 // src_size)
    lines, row_words = lanes * per_lane, lanes * per_lane * src_size // 4
    most_rows = min(group_size // lanes * loads, (group_size - 1) * pack, MOST_PACKS * pack)
    # A line takes a word in its list, and may take one to make the pitch odd. A row takes its own
    # words, and one in each of two lists.
    free = shared_words - conversion.lookup_words - MARGIN_WORDS - 2 * lines - lanes

    height, halo = round_up(of.rows, loads), 0
    goes_down = height > min(most_rows, free // (row_words + 2))
    if goes_down:
        halo = odd_halo if alignment < SECTOR_BYTES else 0
        free -= (lines + 1) * halo * src_size // 4
        quantum = _row_quantum(pipeline, conversion, halo)
        height = min(most_rows, free // (row_words + 2)) // quantum * quantum
        if height < max(quantum, 2 * halo):
            return None
    boundary = (halo or 1) if goes_down else pack if alignment < pack * dst_size else 1

    tiles, cuts = ceil_div(of.columns, lines), own.row_cut_bytes / (4 * row_words)
    cuts *= tiles > 1
    if goes_down:
        tiles *= ceil_div(of.rows + boundary - 1, height)
        cuts += (own.odd_line_cut_bytes if halo else own.line_cut_bytes) / (height * dst_size)
    cost = tiles * pipeline.items_a_group * per_lane / (of.rows * of.columns) * (1 + cuts)
    return Tile(lanes, lines, height, boundary, halo, goes_down, cost)


def _even_lanes(total: int, most: int, lane_bytes: int) -> int:
    """About equal for all tiles across, and in whole sectors if that gives up little."""
    if total <= most:
        return total
    sector = SECTOR_BYTES // lane_bytes
    quantum = sector if most % sector * 4 <= most else 1
    return round_up(ceil_div(total, ceil_div(total, most - most % quantum)), quantum)
