"""Stage 2: divides a tile into the rows that each side moves. Axes are named by their number."""

from collections.abc import Sequence
from math import gcd, lcm, prod
from typing import NamedTuple

from vkcopy.core.abi.common import SECTOR_BYTES
from vkcopy.core.arithmetic import ceil_div, common_alignment, round_up
from vkcopy.planner.tiles.extents import CHUNK_BYTES, Copy, destination_run, source_run

BANK_BYTES = 128  # after which shared memory's banks repeat
MOST_PACKS_A_ROW = 64


class Grid(NamedTuple):
    """How tiles cover the array."""

    extents: Sequence[int]  # of a tile
    cut_axes: list[int]  # of which a tile takes only part
    steps: list[int]  # from one tile to the next
    overlap: int  # what neighbours share of the first cut axis
    splits_sectors: bool  # whether destination rows may start within a sector

    def tiles_along(self, copy: Copy, i: int) -> int:
        return ceil_div(copy.axes[i].extent - self.extents[i], self.steps[i]) + 1

    def last_extent(self, copy: Copy, i: int) -> int:
        return copy.axes[i].extent - (self.tiles_along(copy, i) - 1) * self.steps[i]


class SourceRows(NamedTuple):
    """A row holds all of the run's axes but the last, and `share` of that one."""

    run: list[int]
    share: int
    parts: int  # into which that divides the last
    other_axes: list[int]
    total: int
    row_bytes: int
    reach_back: int  # how far reversed axes take a row below its first element
    lead: int  # the most bytes by which its first chunk starts before it
    chunks: int  # in a row


class DestinationRows(NamedTuple):
    """A row holds all of the run's axes but the last, and `share` of that one."""

    run: list[int]
    share: int
    inner: int  # the elements in the others
    skewed_axes: list[int]  # those of the run that step from source row to source row
    total: int
    columns: int
    has_edges: bool  # whether a row may start or end within a pack


def grid_of(copy: Copy, extents: Sequence[int]) -> Grid:
    """Tiles that share a sector's worth of columns can divide each row at a sector."""
    axes = copy.axes
    cut_axes = [i for i, axis in enumerate(axes) if extents[i] < axis.extent]
    grid = Grid(extents, cut_axes, list(extents), 0, False)
    run = _up_to_first_cut(grid, destination_run(axes))
    last, strides = run[-1], [axis.dst for axis in axes]
    aligned = _row_alignment(grid, copy.dst_start, strides, run, SECTOR_BYTES)
    if aligned == SECTOR_BYTES:
        return grid
    grid = grid._replace(splits_sectors=True)
    longest = min(_longest_row(copy), copy.tuning.row_columns // 2)
    if copy.pack == 1 or last not in cut_axes or prod(extents[i] for i in run) > longest:
        return grid
    # Where half of the rows are aligned already, overlapping is worth half as much.
    largest_share = copy.tuning.most_overlap / (2 if 2 * aligned == SECTOR_BYTES else 1)
    overlap = ceil_div(SECTOR_BYTES, strides[last])
    ragged = [i for i in cut_axes[1:] if axes[i].extent % extents[i]]
    if overlap > largest_share * extents[last] or len(ragged) >= 2:
        return grid
    steps = [extent - overlap * (i == last) for i, extent in enumerate(extents)]
    return grid._replace(steps=steps, overlap=overlap)


def source_rows_of(copy: Copy, grid: Grid) -> SourceRows:
    axes, extents, size = copy.axes, grid.extents, copy.conversion.src_size
    run = _up_to_first_cut(grid, source_run(axes, size))
    share = extents[run[-1]] if run else 1
    if period := _bank_period(copy, grid, run):
        run, share = run[: run.index(period[0]) + 1], period[1]
    parts = ceil_div(extents[run[-1]], share) if run else 1
    other_axes = [i for i, axis in enumerate(axes) if axis.src and extents[i] > 1 and i not in run]
    total = parts * prod(extents[i] for i in other_axes)

    lengths = [*[extents[i] for i in run[:-1]], share]
    reaches = [(length - 1) * axes[i].src for i, length in zip(run, lengths)]
    row_bytes = size + sum(map(abs, reaches))
    reach_back = -sum(reach for reach in reaches if reach < 0)
    aligned = _row_alignment(grid, copy.src_start, [axis.src for axis in axes], run, CHUNK_BYTES)
    lead = CHUNK_BYTES - (1 if reach_back else aligned)
    chunks = ceil_div(lead + row_bytes, CHUNK_BYTES)
    return SourceRows(run, share, parts, other_axes, total, row_bytes, reach_back, lead, chunks)


def destination_rows_of(copy: Copy, grid: Grid, source: SourceRows) -> DestinationRows:
    rows = _destination_rows(copy, grid, source, _longest_row(copy))
    half = copy.tuning.row_columns // 2
    if rows.has_edges and rows.columns > half:  # edges double the table of columns
        return _destination_rows(copy, grid, source, half)
    return rows


def _destination_rows(copy: Copy, grid: Grid, source: SourceRows, longest: int) -> DestinationRows:
    axes, extents, pack = copy.axes, grid.extents, copy.pack
    run: list[int] = []
    skewed_axes: list[int] = []
    inner = skewed_rows = 1
    for i in _up_to_first_cut(grid, destination_run(axes)):
        share, skewed = extents[i], i in source.other_axes
        if inner * share > longest:
            # Each row must repeat the first one's pattern of positions, skews included.
            needed = source.share if source.parts > 1 and i == source.run[-1] else 1
            skew_period = pack // gcd(pack, skewed_rows) if skewed else 1
            in_packs = lcm(needed, skew_period, pack // gcd(pack, inner))
            in_sectors = lcm(in_packs, SECTOR_BYTES // gcd(SECTOR_BYTES, axes[i].dst))
            fitting = [n for n in (in_sectors, in_packs, needed) if inner * n <= longest]
            if not fitting and run:
                break
            quantum = fitting[0] if fitting else needed
            largest = max(1, longest // (inner * quantum)) * quantum
            share = round_up(ceil_div(share, ceil_div(share, largest)), quantum)
            skewed = skewed and share % skew_period == 0
        run.append(i)
        skewed_axes += [i] * skewed
        last_share, last_inner = share, inner
        if share < extents[i]:
            break
        inner *= share
        skewed_rows *= share if skewed else 1

    last, size = run[-1], copy.conversion.dst_size
    total = ceil_div(extents[last], last_share) * prod(extents[last + 1 :])
    lengths = last_inner * gcd(last_share, extents[last], axes[last].extent)
    strides = [axis.dst for axis in axes]
    aligned = _row_alignment(grid, copy.dst_start | lengths * size, strides, run, pack * size)
    columns, has_edges = last_inner * last_share, aligned < pack * size
    return DestinationRows(run, last_share, last_inner, skewed_axes, total, columns, has_edges)


def _longest_row(copy: Copy) -> int:
    return min(copy.tuning.row_columns, MOST_PACKS_A_ROW * copy.pack)


def _up_to_first_cut(grid: Grid, run: list[int]) -> list[int]:
    ends = [position + 1 for position, i in enumerate(run) if i in grid.cut_axes]
    return run[: min(ends, default=len(run))]


def _row_alignment(grid: Grid, start: int, strides: list[int], run: list[int], limit: int) -> int:
    """The alignment that the rows of all tiles share."""
    steps = [stride for i, stride in enumerate(strides) if i not in run]
    steps += [strides[i] * grid.steps[i] for i in run if i in grid.cut_axes]
    return common_alignment(start, steps, limit)


def _bank_period(copy: Copy, grid: Grid, run: list[int]) -> tuple[int, int] | None:
    """If neighbouring packs step along an axis of the source's run, and too many of them meet in
    one bank: that axis, and the elements after which the banks repeat."""
    inner, pack = 1, copy.pack
    for i, extent in enumerate(grid.extents):
        if inner * extent > 2 * pack:
            steps = pack // gcd(pack, inner)
            repeat = gcd(BANK_BYTES, steps * copy.axes[i].src)
            period = steps * BANK_BYTES // repeat
            packs = inner * steps // pack  # that go by in `steps`
            crowded = repeat > 8 * packs * min(copy.conversion.src_size, 4)
            return (i, period) if i in run and crowded and period < extent else None
        inner *= extent
    return None
