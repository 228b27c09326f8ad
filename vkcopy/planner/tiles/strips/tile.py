"""Stage 3: the largest tile with given roles that fits the registers and shared memory."""

from math import gcd
from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES, Scaling
from vkcopy.core.abi.strips import HEADER_QUADS, ROW_WORDS, Sharing
from vkcopy.planner.conversion import Conversion
from vkcopy.planner.tiles.strips.roles import Roles
from vkcopy.planner.tiles.strips.sides import CACHE_LINE_BYTES, Sides
from vkcopy.planner.tiles.tuning import StripTuning

LOOKUP_BYTES = 1024  # of shared memory, which shaders/common/convert.glsl may take
LONGEST_PERIOD = 0xFFFF
MARGIN_BYTES = 32  # for a pack that ends past the last line


class Budget(NamedTuple):
    """What one group has for a tile, given the types."""

    dst_size: int
    src_size: int
    lane_bytes: int  # what an invocation loads from one row
    loads: int  # the rows that it loads from
    group_size: int
    shared_bytes: int
    line_overhead: int  # the shared bytes that a line takes besides its elements and its tail
    boundary: int  # the elements in a tail


def budget_of(tuning: StripTuning, conversion: Conversion) -> Budget:
    dst_size, src_size = conversion.dst_size, conversion.src_size
    lane_bytes = max(4, src_size)
    may_look_up = src_size == 1 and not conversion.moves_bits
    entry_bytes = 12 if conversion.scaling is Scaling.BY_ARRAYS else 4
    loads = max(4, tuning.load_bytes // lane_bytes & ~3)  # their offsets are read four at a time
    fixed_bytes = 16 * HEADER_QUADS + 4 * ROW_WORDS * loads + MARGIN_BYTES
    return Budget(
        dst_size,
        src_size,
        lane_bytes,
        loads,
        tuning.group_size,
        tuning.shared_bytes - fixed_bytes - LOOKUP_BYTES * may_look_up,
        entry_bytes + 12,  # a pitch is rounded up to odd words, and may be skewed by one
        max(SECTOR_BYTES // dst_size, 8 // src_size),
    )


class Tile(NamedTuple):
    """The fields that StripsJob also has mean the same here."""

    width: int
    period: int
    lanes: int
    core_rows: int
    core_lines: int
    core_length: int
    height: int
    lines: int
    unit_length: int  # the elements of a line in one unit down
    units: int  # down, in all
    tiles_across: int
    spare_bytes: int  # of shared memory
    sharing: Sharing


def tile_of(budget: Budget, sides: Sides, roles: Roles, row_target: int) -> Tile | None:
    """Its rows are about `row_target` bytes long. None if not even the core fits."""
    dst_size, src_size, lane_bytes, loads, group_size, shared_bytes, overhead, boundary = budget
    columns, across, rows, down, _, _, line_core, splits = roles
    extents, steps = sides.extents, sides.row_steps

    core_span = src_size
    core_rows = core_lines = core_length = places_across = units = 1
    for number, step in zip(columns, steps):
        core_span += (extents[number] - 1) * step
        if number < line_core:
            core_length *= extents[number]
        else:
            core_lines *= extents[number]
    for number in rows:
        core_rows *= extents[number]
    core_length *= core_rows
    for number in across:
        places_across *= extents[number]
    for number in down:
        units *= extents[number]

    width, period, tiles_across = 1, core_span, 1
    if across or splits:
        period = steps[len(columns)]
        places = extents[down[0]] if splits else places_across
        whole_sectors = gcd(period, core_length * dst_size) if splits else period
        room = max(1, (row_target - core_span) // period + 1)
        width = _even_share(places, room, SECTOR_BYTES // gcd(SECTOR_BYTES, whole_sectors))
        tiles_across = (places - 1) // width + 1
    if splits:
        units, tiles_across = units // places * tiles_across, 1
        lines, unit_length = core_lines, core_length * width
    else:
        lines, unit_length = core_lines * width, core_length
    lanes = ((width - 1) * period + core_span - 1) // lane_bytes + 1

    line_bits = SECTOR_BYTES
    for stride in sides.dst_strides[line_core + len(down) :]:
        line_bits |= stride
    tail_bytes = boundary * src_size if line_bits % SECTOR_BYTES else 0
    free_bytes = shared_bytes - lines * (overhead + tail_bytes)
    unit_bytes = 4 * ROW_WORDS * core_rows + lines * unit_length * src_size
    # The list of columns borrows the lines' memory, so it must fit beside the other lists.
    list_bytes = (
        shared_bytes - lines * overhead - boundary * src_size - 4 * lanes * lane_bytes // src_size
    )
    height = min(
        group_size // lanes * loads // core_rows,
        free_bytes // unit_bytes,
        list_bytes // (4 * ROW_WORDS * core_rows),
    )
    if height < 1 or period > LONGEST_PERIOD:
        return None
    height = units if height >= units else _round_height(height, unit_length * dst_size)
    fields = (
        width,
        period,
        lanes,
        core_rows,
        core_lines,
        core_length,
        height,
        lines,
        unit_length,
        units,
        tiles_across,
        free_bytes - height * unit_bytes + lines * tail_bytes,
        _sharing(src_size, sides, roles),
    )
    return tuple.__new__(Tile, fields)


def _even_share(extent: int, room: int, quantum: int) -> int:
    """At most `room`, about equal for all tiles, and a multiple of `quantum` if there is room."""
    if extent <= room:
        return extent
    if quantum > room:
        quantum = 1
    tiles = (extent - 1) // (room - room % quantum) + 1
    return ((extent - 1) // (tiles * quantum) + 1) * quantum


def _round_height(height: int, unit_bytes: int) -> int:
    """Steps write whole sectors if they can, and whole cache lines if that gives up little."""
    excess = height % (CACHE_LINE_BYTES // gcd(CACHE_LINE_BYTES, unit_bytes))
    if 8 * excess > height:
        excess = height % (SECTOR_BYTES // gcd(SECTOR_BYTES, unit_bytes))
    return height - excess or height


def _sharing(src_size: int, sides: Sides, roles: Roles) -> Sharing:
    if src_size >= 4:
        return Sharing.BY_WORDS
    columns, line_core = roles.columns, roles.line_core
    if columns and columns[0] == 0 and line_core:
        # Both sides start with the same axis. Each word must lie within one run of it.
        bits = sides.extents[0] * src_size
        for step in sides.row_steps[1 : len(columns) + 1]:
            bits |= step
        dense = sides.forwards and sides.row_steps[0] == src_size
        return Sharing.BY_WORDS if dense and not bits % 4 else Sharing.BY_ELEMENTS
    # The leading axes of a line that only rows walk must fill whole words, unless they are all.
    leading_bytes = src_size
    for number in range(line_core):
        if number in columns:
            break
        leading_bytes *= sides.extents[number]
    else:
        if not roles.splits:
            return Sharing.BY_TRANSPOSING
    return Sharing.BY_ELEMENTS if leading_bytes % 4 else Sharing.BY_TRANSPOSING
