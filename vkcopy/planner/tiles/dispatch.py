"""Chooses the box of elements that one group of shaders/tiled.comp copies.

A tile takes one side's fastest axes until its runs are long enough, then the other side's until
it is full. So at most two axes are cut short, however many it spans.
"""

from collections.abc import Sequence
from itertools import chain
from math import gcd, prod

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.core.abi.tiles import TILED, TiledJob
from vkcopy.core.arithmetic import common_alignment
from vkcopy.planner.axes import Axis, Box, box_of, merged, parts
from vkcopy.planner.conversion import Conversion, moving_bits, pipeline_for
from vkcopy.planner.plan import Dispatch, encode_axes, encode_table
from vkcopy.planner.runs import element_traffic
from vkcopy.planner.tiles import tuning
from vkcopy.planner.tiles.layout import (
    CHUNK_BYTES,
    TABLE_WORDS,
    TileLayout,
    destination_run,
    source_order,
    source_run,
)
from vkcopy.planner.tiles.tables import encode_tables
from vkcopy.planner.tuning import Tuning

LOOKUP_WORDS = 256  # of shared memory, which shaders/convert.glsl may take
TILE_LIST_WORDS = 72
TYPICAL_TABLE_BYTES = 1280

_Side = tuple[Sequence[int], list[int]]  # its axes from the fastest, and all strides


def wants_tiles(device: Tuning, box: Box, conversion: Conversion) -> bool:
    src_steps = [abs(axis.src) for axis in box.axes if axis.src]
    if not src_steps or min(src_steps) > conversion.src_size + SECTOR_BYTES:
        return False  # no two source elements lie close, so a tile would save nothing
    inner = box.axes[0]
    if abs(inner.src) > min(src_steps):
        return True
    if box.size * conversion.dst_size < device.small_copy_bytes:
        return False
    shared_run = inner.dst == conversion.dst_size and inner.src in (0, conversion.src_size)
    return not shared_run or inner.extent * inner.dst < device.tiles.long_run_bytes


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


def _tiled(device: Tuning, box: Box, conversion: Conversion, addresses: Sequence[int]) -> Dispatch:
    axes = box.axes or (Axis(1, conversion.dst_size, conversion.src_size),)
    starts = [address + offset for address, offset in zip(addresses, box.offsets)]
    pack = conversion.widest_pack if axes[0].dst == conversion.dst_size else 1
    shared_words = device.tiles.shared_bytes // 4
    may_look_up = conversion.src_size == 1 and not conversion.moves_bits
    words = shared_words - TILE_LIST_WORDS - LOOKUP_WORDS * may_look_up
    chunks = device.group_size * tuning.TILE_UNROLL

    chooser = _Chooser(axes, conversion, starts)
    room = min(chunks * CHUNK_BYTES, 4 * words - TYPICAL_TABLE_BYTES)
    while True:
        tile = TileLayout(axes, chooser.best(room), conversion, pack, starts)
        fit = min(
            words / tile.words,
            chunks / (tile.src_rows * tile.chunks_per_row),
            TABLE_WORDS / tile.table_words,
        )
        if fit >= 1:
            break
        room = int(room * max(fit, 0.8) * 0.98)

    ragged = [i for i in tile.cut_axes if tile.last_extent(i) < tile.extents[i]]
    cut = _order_of_tiles(tile, ragged)
    outer = [axes[i].resized(tile.count(i), tile.steps[i]) for i in cut]
    groups, turns = _groups_and_turns(outer, 1 + max(map(cut.index, ragged), default=-1))
    to_next_tile = tile.columns - tile.overlap * tile.dst_inner if tile.overlap else 0
    one_a_row = bool(tile.factor_count) and not set(tile.factor_axes) & set(tile.dst_run)
    pipeline = pipeline_for(
        device, TILED, conversion, pack, tuning.TILE_UNROLL, shared_words, one_a_row
    )
    ends = sum(1 << cut.index(i) for i in ragged)
    job = TiledJob(
        groups,
        len(outer),
        axes[0].dst if pack == 1 else to_next_tile,
        tile.src_rows,
        tile.chunks_per_row,
        tile.dst_rows,
        tile.columns,
        tile.lanes_per_row,
        tile.factor_count,
        ends,
        tile.has_edges,
        turns,
    )
    parameters = TILED.parameters(job, encode_axes(outer))
    table = encode_table(outer) + encode_tables(tile, cut[: ends.bit_length()], device.group_size)
    traffic = box.size * element_traffic(axes, conversion)
    return Dispatch(pipeline, groups, box.offsets, parameters, table, traffic)


def _order_of_tiles(tile: TileLayout, ragged: list[int]) -> list[int]:
    """Each side's next axes in turn, so that tiles which share a page of memory run together.

    The shader needs an overlapping axis first, and ragged ones within the first two.
    """
    by_source = sorted(tile.cut_axes, key=lambda i: abs(tile.axes[i].src) * tile.steps[i])
    overlapping = tile.cut_axes[: bool(tile.overlap)]
    # Tiles that each write part of a sector must meet in the cache, so they come first.
    sharing = tile.cut_axes[:2] if tile.splits_sectors and not tile.overlap else overlapping
    order = [*sharing, *chain.from_iterable(zip(by_source, tile.cut_axes))]
    order = list(dict.fromkeys(order))
    if any(order.index(i) > 1 for i in ragged):
        order = list(dict.fromkeys([*overlapping, *ragged, *order]))
    return order


def _groups_and_turns(outer: Sequence[Axis], ragged_rank: int) -> tuple[int, int]:
    """A group's tiles lie `groups` apart. Whole periods of the ragged axes keep them alike."""
    count = prod(axis.extent for axis in outer)
    turns = max(1, min(tuning.TILES_PER_GROUP, count // tuning.MIN_TILE_GROUPS))
    groups = -(-count // turns)
    periods = [prod(axis.extent for axis in outer[:rank]) for rank in range(ragged_rank + 1)]
    period = max(each for each in periods if each == 1 or 8 * each <= groups)
    return -(-groups // period) * period, turns


class _Chooser:
    def __init__(self, axes: Sequence[Axis], conversion: Conversion, starts: Sequence[int]) -> None:
        self.axes = axes
        self.conversion = conversion
        self.starts = starts
        self.extents = [axis.extent for axis in axes]
        self.dst_strides = [axis.dst for axis in axes]
        self.src_strides = [abs(axis.src) for axis in axes]
        self.src_order = source_order(axes)
        self.src_run = source_run(axes, conversion.src_size)
        self.dst_run = destination_run(axes)
        first_step = self.src_strides[self.src_run[0]] if self.src_run else 0
        self.src_step = max(first_step, conversion.src_size)
        outer = [abs(axis.src) for i, axis in enumerate(axes) if i not in self.src_run[:1]]
        self.row_padding = 4 + 2 * (CHUNK_BYTES - common_alignment(starts[1], outer, CHUNK_BYTES))

    def best(self, room: int) -> tuple[int, ...]:
        """The cheapest tile whose source rows take about `room` bytes at most."""
        src: _Side = (self.src_order, self.src_strides)
        dst: _Side = (range(len(self.axes)), self.dst_strides)
        candidates = [
            self._candidate(first, second, target // step, room)
            for first, second, step in ((src, dst, self.src_step), (dst, src, self.dst_strides[0]))
            for target in tuning.TILE_RUN_TARGETS
        ]
        return min(dict.fromkeys(candidates), key=self._cost)

    def _candidate(self, first: _Side, second: _Side, run: int, room: int) -> tuple[int, ...]:
        # A tile that widens its elements takes fewer, so that all move about as many bytes.
        budget = 2 * room // (self.src_step + max(self.src_step, self.conversion.dst_size))
        while True:
            tile = [1] * len(self.axes)
            self._grow(tile, *first, min(budget, run))
            self._grow(tile, *second, budget)
            self._grow(tile, *first, budget)
            taken, count = self._source_bytes(tile), prod(tile)
            if taken <= room or count == 1:
                return tuple(tile)
            budget = count * room // taken

    def _source_bytes(self, tile: Sequence[int]) -> int:
        rows, row_bytes = prod([tile[i] for i in self.src_order]), self.conversion.src_size
        for i in self.src_run:
            rows //= tile[i]
            row_bytes += (tile[i] - 1) * self.src_strides[i]
            if tile[i] < self.extents[i]:
                break
        return rows * (row_bytes + self.row_padding)

    def _grow(self, tile: list[int], order: Sequence[int], strides: list[int], budget: int) -> None:
        for i in order:
            room = budget * tile[i] // prod(tile)
            if room < self.extents[i]:
                tile[i] = max(tile[i], _even_share(self.extents[i], room, strides[i]))
                return
            tile[i] = self.extents[i]

    def _cost(self, tile: Sequence[int]) -> int:
        counts = [-(-whole // part) for whole, part in zip(self.extents, tile)]
        cost = prod(counts) * tuning.TILE_COST
        for run, strides, start, run_costs in (
            (self.dst_run, self.dst_strides, self.starts[0], tuning.DST_RUN_COST),
            (self.src_run, self.src_strides, self.starts[1], tuning.SRC_RUN_COST),
        ):
            runs, steps = list(self.extents), list(strides)
            for i in run:
                runs[i], steps[i] = counts[i], strides[i] * tile[i] * (counts[i] > 1)
                if counts[i] > 1:
                    break
            aligned = max(16, common_alignment(start, steps, 128))
            cost += prod(runs) * run_costs[8 - aligned.bit_length()]
        return cost


def _even_share(extent: int, room: int, stride: int) -> int:
    """A tile's part of an axis: at most `room`, about equal for all tiles, and in whole sectors."""
    for boundary in (4 * SECTOR_BYTES, 2 * SECTOR_BYTES, SECTOR_BYTES, 1):
        quantum = boundary // gcd(boundary, stride)
        largest = room // quantum * quantum
        if largest and 4 * largest >= 3 * room:
            tiles = -(-extent // largest)
            return -(-extent // (tiles * quantum)) * quantum
    return 1
