"""Stage 1: chooses the box of elements that makes one tile.

A tile takes one side's fastest axes until its runs are long enough, then the other side's until
it is full. So at most two axes are cut short, however many it spans.
"""

from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.core.arithmetic import ceil_div, common_alignment
from vkcopy.planner.axes import Axis
from vkcopy.planner.conversion import Conversion
from vkcopy.planner.tiles.tuning import TileTuning

CHUNK_BYTES = 16

_Side = tuple[Sequence[int], list[int]]  # its axes from the fastest, and all strides


class Copy(NamedTuple):
    """What every stage starts from."""

    tuning: TileTuning
    axes: Sequence[Axis]
    conversion: Conversion
    pack: int
    dst_start: int  # the phases of the first element's addresses
    src_start: int


def source_order(axes: Sequence[Axis]) -> list[int]:
    return sorted((i for i, axis in enumerate(axes) if axis.src), key=lambda i: abs(axes[i].src))


def source_run(axes: Sequence[Axis], size: int) -> list[int]:
    """The source's fastest axes, as far as reading through their gaps wastes no sector."""
    run, span = [], size
    for i in source_order(axes):
        if abs(axes[i].src) > span + SECTOR_BYTES:
            break
        run.append(i)
        span += (axes[i].extent - 1) * abs(axes[i].src)
    return run


def destination_run(axes: Sequence[Axis]) -> list[int]:
    """The destination's fastest axes, as far as they advance by one constant step."""
    run = [0]
    for i, axis in enumerate(axes[1:]):
        if axis.dst != axes[i].dst * axes[i].extent:
            break
        run.append(i + 1)
    return run


class Chooser:
    """Holds what every candidate's size and cost depend on. Nothing changes after __init__."""

    def __init__(self, copy: Copy) -> None:
        self.axes = axes = copy.axes
        self.conversion = conversion = copy.conversion
        self.starts = starts = copy.dst_start, copy.src_start
        self.tuning = copy.tuning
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
            for target in self.tuning.run_targets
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
        counts = [ceil_div(whole, part) for whole, part in zip(self.extents, tile)]
        cost = prod(counts) * self.tuning.tile_cost
        for run, strides, start, run_costs in (
            (self.dst_run, self.dst_strides, self.starts[0], self.tuning.dst_run_costs),
            (self.src_run, self.src_strides, self.starts[1], self.tuning.src_run_costs),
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
            tiles = ceil_div(extent, largest)
            return ceil_div(extent, tiles * quantum) * quantum
    return 1
