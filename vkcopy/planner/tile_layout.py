"""Divides a tile into the rows that each side moves, and places it in shared memory."""

from collections.abc import Sequence
from math import gcd, prod

from vkcopy import dtypes
from vkcopy.planner import tuning
from vkcopy.planner.axes import Axis, common_alignment
from vkcopy.planner.plan import Conversion, Scaling

CHUNK_BYTES = 16


def source_order(axes: Sequence[Axis]) -> list[int]:
    return sorted((i for i, axis in enumerate(axes) if axis.src), key=lambda i: abs(axes[i].src))


def source_run(axes: Sequence[Axis], size: int) -> list[int]:
    """The source's fastest axes, as far as reading through their gaps wastes no sector."""
    run, span = [], size
    for i in source_order(axes):
        if abs(axes[i].src) > span + tuning.SECTOR_BYTES:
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
        self._find_source_rows(starts[1])
        self._find_destination_rows(starts[0])
        self._count_factors()
        self._place_in_shared_memory(starts[1])

    def _up_to_first_cut(self, run: list[int]) -> list[int]:
        ends = [position + 1 for position, i in enumerate(run) if i in self.cut_axes]
        return run[: min(ends, default=len(run))]

    def _row_alignment(self, start: int, strides: list[int], run: list[int], limit: int) -> int:
        """The alignment that the rows of all tiles share."""
        steps = [stride for i, stride in enumerate(strides) if i not in run]
        steps += [strides[i] * self.extents[i] for i in run if i in self.cut_axes]
        return common_alignment(start, steps, limit)

    def _find_source_rows(self, start: int) -> None:
        axes, extents, size = self.axes, self.extents, self.conversion.src_size
        self.src_run = self._up_to_first_cut(source_run(axes, size))
        self.src_row_axes = [
            i
            for i, axis in enumerate(axes)
            if axis.src and extents[i] > 1 and i not in self.src_run
        ]
        self.src_rows = prod(extents[i] for i in self.src_row_axes)
        reaches = [(extents[i] - 1) * axes[i].src for i in self.src_run]
        self.row_bytes = size + sum(map(abs, reaches))
        self.reach_back = -sum(reach for reach in reaches if reach < 0)
        strides = [axis.src for axis in axes]
        aligned = self._row_alignment(start, strides, self.src_run, CHUNK_BYTES)
        lead = CHUNK_BYTES - (1 if self.reach_back else aligned)
        self.chunks_per_row = -(-(lead + self.row_bytes) // CHUNK_BYTES)

    def _find_destination_rows(self, start: int) -> None:
        """A row holds all of the run's axes but the last, and `row_share` of that one."""
        extents, pack = self.extents, self.pack
        longest = tuning.TILE_ROW_PACKS * pack
        self.dst_run: list[int] = []
        inner = inner_src_rows = 1
        for i in self._up_to_first_cut(destination_run(self.axes)):
            share = extents[i]
            if inner * share > longest:
                # Each row must repeat the first one's pattern of positions, skew included.
                quantum = pack // gcd(pack, inner_src_rows if i in self.src_row_axes else inner)
                if self.dst_run and inner * quantum > 2 * longest:
                    break
                rows = -(-inner * share // longest)
                if inner * quantum * 8 <= longest:
                    quantum *= 8  # rows then meet at sectors
                share = min(share, -(-share // (rows * quantum)) * quantum)
            self.dst_run.append(i)
            self.row_share, self.row_inner = share, inner
            if share < extents[i]:
                break
            inner *= share
            inner_src_rows *= share if i in self.src_row_axes else 1

        last = self.dst_run[-1]
        self.dst_rows = -(-extents[last] // self.row_share) * prod(extents[last + 1 :])
        length, size = self.row_inner * self.row_share, self.conversion.dst_size
        strides = [axis.dst for axis in self.axes]
        start |= length * size if self.row_share < extents[last] else 0
        aligned = self._row_alignment(start, strides, self.dst_run, pack * size)
        self.packs_per_row = -(-(pack - aligned // size + length) // pack)

    def _count_factors(self) -> None:
        self.factor_axes = [i for i, axis in enumerate(self.axes) if axis.scale or axis.bias]
        by_arrays = self.conversion.scaling is Scaling.ARRAYS
        self.factor_count = prod(self.extents[i] for i in self.factor_axes) if by_arrays else 0

    def _place_in_shared_memory(self, start: int) -> None:
        """Rows lie in the destination's order, and each keeps its bytes' places within words.

        A pack reads `pack` consecutive rows. An odd pitch, and a skew after each `pack` rows,
        put neighbouring packs in different banks.
        """
        self.table_words = -(-(3 * self.dst_rows + (self.packs_per_row + 1) * self.pack) // 4) * 4
        in_double = dtypes.CODES[dtypes.FLOAT64] in self.conversion[:2]
        first_word = self.table_words + self.factor_count * (4 if in_double else 2)
        self.origin = 4 * first_word + -(-self.reach_back // 4) * 4

        strides = [axis.src for axis in self.axes]
        whole_words = self._row_alignment(start | self.reach_back, strides, self.src_run, 4) == 4
        span = self.row_bytes + (0 if whole_words else 3)
        span = (-(-span // 4) | 1) * 4
        self.shared_strides = [s if i in self.src_run else 0 for i, s in enumerate(strides)]
        self.skew_strides = [0] * len(strides)
        self.skew = skewed_rows = 0
        for i in self.src_row_axes:
            self.shared_strides[i] = span + (strides[i] - span) % 4
            span = self.shared_strides[i] * self.extents[i]
            if i in self.dst_run:
                if not skewed_rows:
                    self.skew, skewed_rows = 4 + self.pack * self.shared_strides[i] // 4 % 2 * 4, 1
                self.skew_strides[i] = skewed_rows
                skewed_rows *= self.extents[i]
                if not any(j > i and j in self.dst_run for j in self.src_row_axes):
                    span += (skewed_rows - 1) // self.pack * self.skew
        self.words = first_word + span // 4 + 3
