"""Stage 5: how the groups share the tiles, and where they cut the lines."""

from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.core.abi.strips import NO_SKEW
from vkcopy.planner.tiles.strips.roles import Roles
from vkcopy.planner.tiles.strips.sides import Sides
from vkcopy.planner.tiles.strips.tile import Budget, Tile
from vkcopy.planner.tiles.tuning import StripTuning

BANKS = 32  # the words after which shared memory's banks repeat


class Walk(NamedTuple):
    """The fields that StripsJob also has mean the same here."""

    groups: int
    alignment: int  # in bytes, of the lines' parts that whole steps write
    strips: int
    across_first: bool
    steps: int
    halo: int
    boundary: int
    slack: int
    pitch: int
    skew: int


def walk_of(
    tuning: StripTuning, budget: Budget, sides: Sides, roles: Roles, tile: Tile, pack: int
) -> Walk:
    dst_size, src_size = budget.dst_size, budget.src_size
    units, height, unit_length = tile.units, tile.height, tile.unit_length
    places = tile.tiles_across
    for number in roles.batch:
        places *= sides.extents[number]
    all_steps = (units - 1) // height + 1

    alignment = _step_alignment(sides, roles, tile, dst_size, budget.boundary * dst_size)
    # The piece before a split axis's last may be very short, but two pieces hold a whole one.
    shortest_step = (height // 2 if roles.splits else height) * unit_length
    carries = (
        alignment < budget.boundary * dst_size
        and all_steps > 1
        and shortest_step >= budget.boundary
        and not sides.stepped
        and tile.lines * budget.boundary * src_size <= tile.spare_bytes
    )
    boundary = budget.boundary if carries else pack

    steps = max(1, min(tuning.steps, places * all_steps // tuning.least_groups))
    halo = 0
    if carries and not roles.splits and alignment < SECTOR_BYTES:
        halo = (SECTOR_BYTES // dst_size - 1) // unit_length + 1
        if 3 * halo > steps * height:
            halo = 0
    strips = max(1, (units - halo - 1) // (steps * height - halo) + 1)

    # A halo moves the start of every strip but the first, so those may be less well aligned.
    start_bits = alignment | halo * unit_length * dst_size
    tail_bytes = boundary * src_size if carries else 0
    line_words = (height * unit_length * src_size + tail_bytes + 3) // 4
    fields = (
        places * strips,
        alignment,
        strips,
        tile.tiles_across < strips,  # the shorter way first keeps neighbours close in time
        steps,
        halo,
        boundary,
        max(0, boundary - (start_bits & -start_bits) // dst_size),
        *_pitch_and_skew(line_words, tile, tile.spare_bytes - tile.lines * tail_bytes),
    )
    return tuple.__new__(Walk, fields)


def _step_alignment(sides: Sides, roles: Roles, tile: Tile, dst_size: int, at_most: int) -> int:
    """The alignment, in bytes, of every line's first element in every step."""
    line_rank = roles.line_core + len(roles.down)
    bits = at_most
    for stride in sides.dst_strides[line_rank:]:
        bits |= stride
    if tile.height < tile.units:
        if roles.splits:
            bits |= (tile.width | sides.extents[roles.down[0]]) * tile.core_length * dst_size
        else:
            bits |= tile.height * tile.unit_length * dst_size
    return bits & -bits


def _pitch_and_skew(line_words: int, tile: Tile, spare_bytes: int) -> tuple[int, int]:
    """Spaces the lines so that neighbouring invocations write to different banks."""
    pitch = line_words | 1
    lines_a_lane = tile.lines // tile.lanes + (2 * (tile.lines % tile.lanes) > tile.lanes)
    if lines_a_lane > 1:  # lanes lie an even number of lines apart, so one more word makes it odd
        return pitch, lines_a_lane // 2 if lines_a_lane != 3 else NO_SKEW
    if 1 < tile.lines < BANKS // 2 and tile.lines * 4 * BANKS <= spare_bytes:
        pitch += ((BANKS // tile.lines | 1) - pitch) % BANKS  # each line gets its share of banks
    return pitch, NO_SKEW
