"""Divides a tile into the rows that each side moves, and places it in shared memory."""

from collections.abc import Sequence
from math import gcd, lcm, prod

from vkcopy.core import dtypes
from vkcopy.core.abi.common import SECTOR_BYTES, Scaling
from vkcopy.core.arithmetic import common_alignment
from vkcopy.planner.axes import Axis
from vkcopy.planner.conversion import Conversion
from vkcopy.planner.tiles import tuning

CHUNK_BYTES = 16
BANK_BYTES = 128  # after which shared memory's banks repeat
TABLE_WORDS = 1024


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


class TileLayout:
    """Rows and shared memory for a tile of these extents. Axes are named by their number."""

    def __init__(
        self,
        axes: Sequence[Axis],
        extents: Sequence[int],
        conversion: Conversion,
        pack: int,
        starts: Sequence[int],
    ) -> None:
        self.axes = axes
        self.extents = extents
        self.conversion = conversion
        self.pack = pack
        self.cut_axes = [i for i, axis in enumerate(axes) if extents[i] < axis.extent]
        self._find_overlap(starts[0])
        self._find_source_rows(starts[1])
        self._find_destination_rows(starts[0], self._longest_row())
        if self.has_edges and self.columns > tuning.TILE_ROW_COLUMNS // 2:
            self._find_destination_rows(starts[0], tuning.TILE_ROW_COLUMNS // 2)  # halves its table
        self._size_tables()
        self._place_in_shared_memory(starts[1])

    def count(self, i: int) -> int:
        """The number of tiles along an axis."""
        return -(-(self.axes[i].extent - self.extents[i]) // self.steps[i]) + 1

    def last_extent(self, i: int) -> int:
        return self.axes[i].extent - (self.count(i) - 1) * self.steps[i]

    def _find_overlap(self, start: int) -> None:
        """Tiles that share a sector's worth of columns can divide each row at a sector."""
        self.steps, self.overlap = list(self.extents), 0
        run = self._up_to_first_cut(destination_run(self.axes))
        last = run[-1]
        columns = prod(self.extents[i] for i in run)
        strides = [axis.dst for axis in self.axes]
        aligned = self._row_alignment(start, strides, run, SECTOR_BYTES)
        self.splits_sectors = aligned < SECTOR_BYTES
        one_row = columns <= min(self._longest_row(), tuning.TILE_ROW_COLUMNS // 2)
        if not self.splits_sectors or self.pack == 1 or last not in self.cut_axes or not one_row:
            return
        # Where half of the rows are aligned already, overlapping is worth half as much.
        largest_share = tuning.MAX_OVERLAP / (2 if 2 * aligned == SECTOR_BYTES else 1)
        overlap = -(-SECTOR_BYTES // strides[last])
        ragged = [i for i in self.cut_axes[1:] if self.axes[i].extent % self.extents[i]]
        if overlap <= largest_share * self.extents[last] and len(ragged) < 2:
            self.overlap = overlap
            self.steps[last] -= overlap

    def _longest_row(self) -> int:
        return min(tuning.TILE_ROW_COLUMNS, 64 * self.pack)

    def _up_to_first_cut(self, run: list[int]) -> list[int]:
        ends = [position + 1 for position, i in enumerate(run) if i in self.cut_axes]
        return run[: min(ends, default=len(run))]

    def _row_alignment(self, start: int, strides: list[int], run: list[int], limit: int) -> int:
        """The alignment that the rows of all tiles share."""
        steps = [stride for i, stride in enumerate(strides) if i not in run]
        steps += [strides[i] * self.steps[i] for i in run if i in self.cut_axes]
        return common_alignment(start, steps, limit)

    def _bank_period(self, run: list[int]) -> tuple[int, int] | None:
        """If neighbouring packs step along an axis of the source's run, and too many of them
        meet in one bank: that axis, and the elements after which the banks repeat."""
        inner = 1
        for i, extent in enumerate(self.extents):
            if inner * extent > 2 * self.pack:
                steps = self.pack // gcd(self.pack, inner)
                repeat = gcd(BANK_BYTES, steps * self.axes[i].src)
                period = steps * BANK_BYTES // repeat
                packs = inner * steps // self.pack  # that go by in `steps`
                crowded = repeat > 8 * packs * min(self.conversion.src_size, 4)
                return (i, period) if i in run and crowded and period < extent else None
            inner *= extent
        return None

    def _find_source_rows(self, start: int) -> None:
        """A row holds all of the run's axes but the last, and `src_share` of that one."""
        axes, extents = self.axes, self.extents
        run = self._up_to_first_cut(source_run(axes, self.conversion.src_size))
        self.src_share = extents[run[-1]] if run else 1
        if period := self._bank_period(run):
            run, self.src_share = run[: run.index(period[0]) + 1], period[1]
        self.src_run = run
        self.src_parts = -(-extents[run[-1]] // self.src_share) if run else 1
        self.src_row_axes = [
            i for i, axis in enumerate(axes) if axis.src and extents[i] > 1 and i not in run
        ]
        self.src_rows = self.src_parts * prod(extents[i] for i in self.src_row_axes)

        lengths = [*[extents[i] for i in run[:-1]], self.src_share]
        reaches = [(length - 1) * axes[i].src for i, length in zip(run, lengths)]
        self.row_bytes = self.conversion.src_size + sum(map(abs, reaches))
        self.reach_back = -sum(reach for reach in reaches if reach < 0)
        aligned = self._row_alignment(start, [axis.src for axis in axes], run, CHUNK_BYTES)
        self.lead = CHUNK_BYTES - (1 if self.reach_back else aligned)
        self.chunks_per_row = -(-(self.lead + self.row_bytes) // CHUNK_BYTES)

    def _find_destination_rows(self, start: int, longest: int) -> None:
        """A row holds all of the run's axes but the last, and `dst_share` of that one."""
        extents, pack = self.extents, self.pack
        self.dst_run: list[int] = []
        self.skewed_axes: list[int] = []
        inner = skewed_rows = 1
        for i in self._up_to_first_cut(destination_run(self.axes)):
            share, skewed = extents[i], i in self.src_row_axes
            if inner * share > longest:
                # Each row must repeat the first one's pattern of positions, skews included.
                needed = self.src_share if self.src_parts > 1 and i == self.src_run[-1] else 1
                skew_period = pack // gcd(pack, skewed_rows) if skewed else 1
                in_packs = lcm(needed, skew_period, pack // gcd(pack, inner))
                in_sectors = lcm(in_packs, SECTOR_BYTES // gcd(SECTOR_BYTES, self.axes[i].dst))
                fitting = [n for n in (in_sectors, in_packs, needed) if inner * n <= longest]
                if not fitting and self.dst_run:
                    break
                quantum = fitting[0] if fitting else needed
                largest = max(1, longest // (inner * quantum)) * quantum
                share = -(-share // (-(-share // largest) * quantum)) * quantum
                skewed = skewed and share % skew_period == 0
            self.dst_run.append(i)
            self.skewed_axes += [i] * skewed
            self.dst_share, self.dst_inner = share, inner
            if share < extents[i]:
                break
            inner *= share
            skewed_rows *= share if skewed else 1

        last, size = self.dst_run[-1], self.conversion.dst_size
        self.dst_rows = -(-extents[last] // self.dst_share) * prod(extents[last + 1 :])
        self.columns = self.dst_inner * self.dst_share
        lengths = self.dst_inner * gcd(self.dst_share, extents[last], self.axes[last].extent)
        strides = [axis.dst for axis in self.axes]
        aligned = self._row_alignment(start | lengths * size, strides, self.dst_run, pack * size)
        self.has_edges = aligned < pack * size

    def _size_tables(self) -> None:
        self.lanes_per_row = max(1, self.columns // self.pack)
        # A misaligned pack reaches into the next one's columns. Either pitch is odd, for the banks.
        self.column_pitch = 2 * self.pack - 1 if self.has_edges else self.pack | 1
        column_words = -(-self.columns // self.pack) * self.column_pitch
        self.table_words = 4 * self.dst_rows + -(-column_words // 4) * 4
        self.factor_axes = [i for i, axis in enumerate(self.axes) if axis.first or axis.second]
        self.factor_words = dtypes.size_of_code(self.conversion.work_type) // 2
        self.factor_count = 0
        if self.conversion.scaling is Scaling.BY_ARRAYS:
            self.factor_count = prod(self.extents[i] for i in self.factor_axes)

    def _place_in_shared_memory(self, start: int) -> None:
        """Rows lie in the destination's order, and each keeps its bytes' places within words.

        A pack reads `pack` consecutive rows. An odd pitch, and a skew after each `pack` rows,
        put neighbouring packs in different banks.
        """
        # A row's chunks start up to `lead` bytes before it, and end up to 15 after.
        first_word = self.table_words + self.factor_count * self.factor_words
        self.origin = 4 * first_word + -(-(self.reach_back + self.lead) // 4) * 4
        span = self.lead + self.row_bytes + 15 if self.lead else self.chunks_per_row * CHUNK_BYTES
        span = (-(-span // 4) | 1) * 4

        strides = [axis.src for axis in self.axes]
        self.shared_strides = [s if i in self.src_run else 0 for i, s in enumerate(strides)]
        self.part_skew = span - self.src_share * strides[self.src_run[-1]] if self.src_run else 0
        span = span * self.src_parts | 4
        self.skew_strides = [0] * len(strides)
        self.skew = skewed_rows = 0
        for i in self.src_row_axes:
            self.shared_strides[i] = span + (strides[i] - span) % 4
            span = self.shared_strides[i] * self.extents[i]
            if i in self.skewed_axes:
                if not skewed_rows:
                    self.skew, skewed_rows = 4 + self.pack * self.shared_strides[i] // 4 % 2 * 4, 1
                self.skew_strides[i] = skewed_rows
                skewed_rows *= self.extents[i]
                if i == self.skewed_axes[-1]:
                    span += (skewed_rows - 1) // self.pack * self.skew
        self.words = first_word + span // 4 + 3
