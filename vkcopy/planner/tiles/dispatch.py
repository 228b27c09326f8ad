"""Runs the stages until a tile fits, orders the tiles, and packs the job."""

from collections.abc import Sequence
from itertools import chain
from math import prod

from vkcopy.core.abi.tiles import RECIPROCAL_BITS, TILED, TiledJob
from vkcopy.core.arithmetic import ceil_div, common_alignment, round_up
from vkcopy.planner.axes import Axis, Box, box_of, merged, parts
from vkcopy.planner.conversion import Conversion, moving_bits, pipeline_for
from vkcopy.planner.plan import Dispatch, encode_axes, encode_table, small_reciprocal
from vkcopy.planner.runs import element_traffic
from vkcopy.planner.tiles.encode import encode_tables
from vkcopy.planner.tiles.extents import CHUNK_BYTES, Chooser, Copy
from vkcopy.planner.tiles.placement import Tile, tile_of
from vkcopy.planner.tiles.rows import Grid
from vkcopy.planner.tiles.tuning import TileTuning
from vkcopy.planner.tuning import Tuning

TILE_LIST_WORDS = 72
MOST_TABLE_WORDS = 1024
TYPICAL_TABLE_BYTES = 1280


def plan_tiles(
    device: Tuning, box: Box, conversion: Conversion, phases: Sequence[int]
) -> list[Dispatch]:
    box, conversion = _widened(box, conversion, phases)
    boxes = parts(device.limits, box, element_traffic(box.axes, conversion))
    return [_tiled(device, each, conversion, phases) for each in boxes]


def _widened(box: Box, conversion: Conversion, addresses: Sequence[int]) -> tuple[Box, Conversion]:
    """Bits that only move can do so in wider elements, as far as alignment allows."""
    inner, *outer = box.axes
    if not conversion.moves_bits or not inner.dst == inner.src == conversion.dst_size:
        return box, conversion
    run = inner.extent * inner.dst
    starts = [address + offset for address, offset in zip(addresses, box.offsets)]
    size = common_alignment(run, starts + [axis.dst | axis.src for axis in outer], 16)
    return box_of(merged([Axis(run // size, size, size), *outer]), box.offsets), moving_bits(size)


def _fitting_tile(copy: Copy, group_size: int) -> Tile:
    words = copy.tuning.shared_bytes // 4 - TILE_LIST_WORDS - copy.conversion.lookup_words
    chunks = group_size * copy.tuning.unroll
    chooser = Chooser(copy)
    room = min(chunks * CHUNK_BYTES, 4 * words - TYPICAL_TABLE_BYTES)
    while True:
        tile = tile_of(copy, chooser.best(room))
        fit = min(
            words / tile.placement.words,
            chunks / (tile.source.total * tile.source.chunks),
            MOST_TABLE_WORDS / tile.sizes.words,
        )
        if fit >= 1:
            return tile
        room = int(room * max(fit, 0.8) * 0.98)


def _tiled(device: Tuning, box: Box, conversion: Conversion, addresses: Sequence[int]) -> Dispatch:
    tuning = device.tiles
    axes = box.axes or (Axis(1, conversion.dst_size, conversion.src_size),)
    is_dense = axes[0].dst == conversion.dst_size
    pack = min(conversion.widest_pack, device.gathered_pack) if is_dense else 1
    starts = addresses[0] + box.offsets[0], addresses[1] + box.offsets[1]
    copy = Copy(tuning, axes, conversion, pack, *starts)
    grid, source, destination, sizes, _ = tile = _fitting_tile(copy, device.group_size)

    ragged = [i for i in grid.cut_axes if grid.last_extent(copy, i) < grid.extents[i]]
    cut = _order_of_tiles(axes, grid, ragged)
    outer = [axes[i].resized(grid.tiles_along(copy, i), grid.steps[i]) for i in cut]
    groups, turns = _groups_and_turns(tuning, outer, 1 + max(map(cut.index, ragged), default=-1))
    to_next_tile = destination.columns - grid.overlap * destination.inner if grid.overlap else 0
    one_a_row = bool(sizes.factor_count) and not set(sizes.factor_axes) & set(destination.run)
    constants = pack, tuning.unroll, tuning.shared_bytes // 4, one_a_row
    ends = sum(1 << cut.index(i) for i in ragged)
    job = TiledJob(
        groups,
        len(outer),
        axes[0].dst if pack == 1 else to_next_tile,
        small_reciprocal(source.chunks, RECIPROCAL_BITS),
        small_reciprocal(sizes.lanes_per_row, RECIPROCAL_BITS),
        source.total,
        source.chunks,
        destination.total,
        destination.columns,
        sizes.lanes_per_row,
        sizes.factor_count,
        ends,
        destination.has_edges,
        turns,
    )
    return Dispatch(
        pipeline_for(device, TILED, conversion, *constants),
        groups,
        box.offsets,
        TILED.parameters(job, encode_axes(outer)),
        encode_table(outer)
        + encode_tables(copy, tile, cut[: ends.bit_length()], device.group_size),
        box.size * element_traffic(axes, conversion),
    )


def _order_of_tiles(axes: Sequence[Axis], grid: Grid, ragged: list[int]) -> list[int]:
    """Each side's next axes in turn, so that tiles which share a page of memory run together.

    The shader needs an overlapping axis first, and ragged ones within the first two.
    """
    by_source = sorted(grid.cut_axes, key=lambda i: abs(axes[i].src) * grid.steps[i])
    overlapping = grid.cut_axes[: bool(grid.overlap)]
    # Tiles that each write part of a sector must meet in the cache, so they come first.
    sharing = grid.cut_axes[:2] if grid.splits_sectors and not grid.overlap else overlapping
    order = [*sharing, *chain.from_iterable(zip(by_source, grid.cut_axes))]
    order = list(dict.fromkeys(order))
    if any(order.index(i) > 1 for i in ragged):
        order = list(dict.fromkeys([*overlapping, *ragged, *order]))
    return order


def _groups_and_turns(
    tuning: TileTuning, outer: Sequence[Axis], ragged_rank: int
) -> tuple[int, int]:
    """A group's tiles lie `groups` apart. Whole periods of the ragged axes keep them alike."""
    count = prod(axis.extent for axis in outer)
    turns = max(1, min(tuning.tiles_a_group, count // tuning.least_groups))
    groups = ceil_div(count, turns)
    periods = [prod(axis.extent for axis in outer[:rank]) for rank in range(ragged_rank + 1)]
    period = max(each for each in periods if each == 1 or 8 * each <= groups)
    return round_up(groups, period), turns
