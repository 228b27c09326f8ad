"""Stage 4: where a tile's rows lie, in the format of shaders/tile/tables.glsl."""

from collections.abc import Sequence
from math import prod

import numpy as np

from vkcopy.core.arithmetic import ceil_div, round_up
from vkcopy.planner.tiles.extents import Copy
from vkcopy.planner.tiles.placement import Tile

DST, SRC, SCALE, BIAS, SHARED, SKEW, PART, FACTOR = range(8)


def encode_tables(copy: Copy, tile: Tile, end_axes: Sequence[int], group_size: int) -> bytes:
    """One set of tables for each combination of inner and last tiles along `end_axes`."""
    valid = [list(tile.grid.extents)]
    for i in end_axes:
        rest = tile.grid.last_extent(copy, i)
        valid += [[*extents[:i], rest, *extents[i + 1 :]] for extents in valid]
    tables = _Tables(copy, tile, np.array(valid)[:, :, None])

    src_start, factors_start = tile.sizes.words, tile.sizes.words + 2 * tile.source.total
    end = factors_start + 2 * tile.sizes.factor_count
    sets = np.zeros((len(valid), round_up(end, 4)), np.int32)
    tables.fill_destination_rows(
        sets[:, : 4 * tile.destination.total], group_size // tile.sizes.lanes_per_row
    )
    tables.fill_columns(sets[:, 4 * tile.destination.total :])
    tables.fill_source_rows(sets[:, src_start:factors_start])
    if tile.sizes.factor_count:
        tables.fill_factors(sets[:, factors_start:end])
    return sets.tobytes()


class _Tables:
    """Arrays here have the axes (set, tile axis, entry), or some of them."""

    def __init__(self, copy: Copy, tile: Tile, valid: np.ndarray) -> None:
        self.copy = copy
        self.tile = tile
        self.valid = valid
        factor_strides = [0] * len(self.copy.axes)
        for position, i in enumerate(tile.sizes.factor_axes):
            factor_strides[i] = prod(
                tile.grid.extents[j] for j in tile.sizes.factor_axes[:position]
            )
        parts = [
            tile.source.parts > 1 and i == tile.source.run[-1] for i in range(len(self.copy.axes))
        ]
        operands = list(zip(*self.copy.axes))[1:5]
        self.strides = np.array(
            [*operands, tile.placement.strides, tile.placement.skew_strides, parts, factor_strides]
        )

    def _coordinates(self, extents: dict[int, int]) -> np.ndarray:
        """Every point of a box, with the lowest-numbered axis fastest."""
        coordinates = np.zeros((len(self.copy.axes), prod(extents.values())), np.int64)
        inner = 1
        for i, extent in extents.items():
            if extent > 1:
                coordinates[i].reshape(-1, extent, inner)[:] = np.arange(extent)[:, None]
                inner *= extent
        return coordinates

    def _shared_bytes(self, offsets: np.ndarray) -> np.ndarray:
        tile = self.tile
        skews = (
            offsets[SKEW] // self.copy.pack * tile.placement.skew
            + offsets[PART] // tile.source.share * tile.placement.part_skew
        )
        return offsets[SHARED] + skews

    def _positions(self, offsets: np.ndarray, origin: int = 0, first_factor: int = 0) -> np.ndarray:
        units = (self._shared_bytes(offsets) + origin) // min(self.copy.conversion.src_size, 4)
        return units + (first_factor + offsets[FACTOR] * self.tile.sizes.factor_words << 16)

    def fill_destination_rows(self, out: np.ndarray, rows_per_pass: int) -> None:
        tile, last = self.tile, self.tile.destination.run[-1]
        extents = dict(list(enumerate(tile.grid.extents))[last:])
        extents[last] = ceil_div(extents[last], tile.destination.share)
        rows = self._coordinates(extents)
        rows[last] *= tile.destination.share
        # An invocation reloads its columns when its rows' alignment changes, so deal it equal ones.
        phases = self.strides[DST] @ rows % (self.copy.pack * self.copy.conversion.dst_size)
        if phases.any():
            by_invocation = (np.arange(tile.destination.total) % rows_per_pass).argsort(
                kind="stable"
            )
            rows[:, by_invocation] = rows[:, phases.argsort(kind="stable")]
        offsets = self.strides @ rows
        columns = tile.destination.inner * (rows < self.valid).all(axis=1)
        left_in_run = (self.valid[:, last] - rows[last]) * columns
        out[:, 0::4] = offsets[DST]
        out[:, 1::4] = self._positions(
            offsets, tile.placement.origin, tile.sizes.words * bool(tile.sizes.factor_count)
        )
        out[:, 2::4] = np.minimum(left_in_run, tile.destination.columns)
        out[:, 3::4] = 2 * left_in_run + (rows[last] > 0)

    def fill_columns(self, out: np.ndarray) -> None:
        tile = self.tile
        beyond = ceil_div(self.copy.pack, tile.destination.inner)  # for packs that reach a next row
        extents = {i: tile.grid.extents[i] for i in tile.destination.run} | {
            tile.destination.run[-1]: tile.destination.share + beyond
        }
        positions = self._positions(self.strides @ self._coordinates(extents))
        reached = np.add.outer(
            np.arange(0, tile.destination.columns, self.copy.pack),
            np.arange(tile.sizes.column_pitch),
        )
        out[:, : reached.size] = positions.take(reached.ravel(), mode="clip")

    def fill_source_rows(self, out: np.ndarray) -> None:
        tile = self.tile
        run = tile.source.run
        extents = dict.fromkeys(run[-1:], tile.source.parts) | {
            i: tile.grid.extents[i] for i in tile.source.other_axes
        }
        rows = self._coordinates(extents)
        rows[run[-1:]] *= tile.source.share
        offsets = self.strides @ rows
        counts = self.valid[:, run] - rows[run]
        counts[:, -1:] = np.minimum(counts[:, -1:], tile.source.share)
        reaches = (counts - 1) * self.strides[SRC, run, None]
        lowest = np.minimum(reaches, 0).sum(axis=1)
        lengths = abs(reaches).sum(axis=1) + self.copy.conversion.src_size
        lengths *= (rows < self.valid).all(axis=1)
        out[:, 0::2] = offsets[SRC] + lowest
        out[:, 1::2] = (
            self._shared_bytes(offsets) + tile.placement.origin + lowest
        ) & 0xFFFF | lengths << 16

    def fill_factors(self, out: np.ndarray) -> None:
        points = self._coordinates(
            {i: self.tile.grid.extents[i] for i in self.tile.sizes.factor_axes}
        )
        points = np.minimum(points, self.valid - 1)
        out[:, 0::2] = self.strides[SCALE] @ points
        out[:, 1::2] = self.strides[BIAS] @ points
