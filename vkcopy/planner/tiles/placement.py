"""Stage 3: shared memory holds the tables, then the factors' values, then the source's rows."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from vkcopy.core.abi.common import Scaling
from vkcopy.core.arithmetic import ceil_div, round_up
from vkcopy.core.dtypes import size_of_code
from vkcopy.planner.tiles.extents import CHUNK_BYTES, Copy
from vkcopy.planner.tiles.rows import (
    DestinationRows,
    Grid,
    SourceRows,
    destination_rows_of,
    grid_of,
    source_rows_of,
)


class TableSizes(NamedTuple):
    lanes_per_row: int
    column_pitch: int  # the entries for each pack in the table of columns
    words: int  # of the tables of destination rows and of columns
    factor_axes: list[int]
    factor_words: int  # for each scale with its bias
    factor_count: int


class Placement(NamedTuple):
    """An element's byte in shared memory is `origin`, plus its coordinates times `strides`, plus
    `skew` for each pack's worth of rows before it, plus `part_skew` for each part of its run."""

    origin: int
    strides: list[int]
    skew_strides: list[int]  # with which the coordinates count those rows
    skew: int
    part_skew: int
    words: int  # all that the tile needs


class Tile(NamedTuple):
    grid: Grid
    source: SourceRows
    destination: DestinationRows
    sizes: TableSizes
    placement: Placement


def tile_of(copy: Copy, extents: Sequence[int]) -> Tile:
    grid = grid_of(copy, extents)
    source = source_rows_of(copy, grid)
    destination = destination_rows_of(copy, grid, source)
    sizes = _table_sizes(copy, grid, destination)
    first_word = sizes.words + sizes.factor_count * sizes.factor_words
    placement = _placement(copy, grid, source, destination.skewed_axes, first_word)
    return Tile(grid, source, destination, sizes, placement)


def _table_sizes(copy: Copy, grid: Grid, destination: DestinationRows) -> TableSizes:
    pack, columns = copy.pack, destination.columns
    # A misaligned pack reaches into the next one's columns. Either pitch is odd, for the banks.
    pitch = 2 * pack - 1 if destination.has_edges else pack | 1
    words = 4 * destination.total + round_up(ceil_div(columns, pack) * pitch, 4)
    factor_axes = [i for i, axis in enumerate(copy.axes) if axis.first or axis.second]
    factor_words = size_of_code(copy.conversion.work_type) // 2
    factor_count = 0
    if copy.conversion.scaling is Scaling.BY_ARRAYS:
        factor_count = prod(grid.extents[i] for i in factor_axes)
    runs_on = destination.share < grid.extents[destination.run[-1]]  # into the next row
    lanes = ceil_div(columns, pack) if runs_on else max(1, columns // pack)
    return TableSizes(lanes, pitch, words, factor_axes, factor_words, factor_count)


def _placement(
    copy: Copy, grid: Grid, source: SourceRows, skewed_axes: list[int], first_word: int
) -> Placement:
    """Rows lie in the destination's order, and each keeps its bytes' places within words.

    A pack reads `pack` consecutive rows. An odd pitch, and a skew after each `pack` rows, put
    neighbouring packs in different banks.
    """
    # A row's chunks start up to `lead` bytes before it, and end up to 15 after.
    origin = 4 * first_word + round_up(source.reach_back + source.lead, 4)
    span = source.lead + source.row_bytes + 15 if source.lead else source.chunks * CHUNK_BYTES
    span = (ceil_div(span, 4) | 1) * 4

    src_strides = [axis.src for axis in copy.axes]
    strides = [stride if i in source.run else 0 for i, stride in enumerate(src_strides)]
    part_skew = span - source.share * src_strides[source.run[-1]] if source.run else 0
    span = span * source.parts | 4
    skew_strides = [0] * len(strides)
    skew = skewed_rows = 0
    for i in source.other_axes:
        strides[i] = span + (src_strides[i] - span) % 4
        span = strides[i] * grid.extents[i]
        if i in skewed_axes:
            if not skewed_rows:
                skew, skewed_rows = 4 + copy.pack * strides[i] // 4 % 2 * 4, 1
            skew_strides[i] = skewed_rows
            skewed_rows *= grid.extents[i]
            if i == skewed_axes[-1]:
                span += (skewed_rows - 1) // copy.pack * skew
    return Placement(origin, strides, skew_strides, skew, part_skew, first_word + span // 4 + 3)
