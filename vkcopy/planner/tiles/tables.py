"""The tables that say where a tile's rows lie. shaders/tile_tables.glsl gives their format."""

from collections.abc import Sequence
from math import prod

import numpy as np

from vkcopy.planner.tiles.layout import TileLayout

DST, SRC, SCALE, BIAS, SHARED, SKEW, PART, FACTOR = range(8)


def encode_tables(tile: TileLayout, end_axes: Sequence[int], group_size: int) -> bytes:
    """One set of tables for each combination of inner and last tiles along `end_axes`."""
    valid = [list(tile.extents)]
    for i in end_axes:
        rest = tile.last_extent(i)
        valid += [[*extents[:i], rest, *extents[i + 1 :]] for extents in valid]
    tables = _Tables(tile, np.array(valid)[:, :, None])

    src_start, factors_start = tile.table_words, tile.table_words + 2 * tile.src_rows
    end = factors_start + 2 * tile.factor_count
    sets = np.zeros((len(valid), -(-end // 4) * 4), np.int32)
    tables.fill_destination_rows(sets[:, : 4 * tile.dst_rows], group_size // tile.lanes_per_row)
    tables.fill_columns(sets[:, 4 * tile.dst_rows :])
    tables.fill_source_rows(sets[:, src_start:factors_start])
    if tile.factor_count:
        tables.fill_factors(sets[:, factors_start:end])
    return sets.tobytes()


class _Tables:
    """Arrays here have the axes (set, tile axis, entry), or some of them."""

    def __init__(self, tile: TileLayout, valid: np.ndarray) -> None:
        self.tile = tile
        self.valid = valid
        factor_strides = [0] * len(tile.axes)
        for position, i in enumerate(tile.factor_axes):
            factor_strides[i] = prod(tile.extents[j] for j in tile.factor_axes[:position])
        parts = [tile.src_parts > 1 and i == tile.src_run[-1] for i in range(len(tile.axes))]
        operands = list(zip(*tile.axes))[1:5]
        self.strides = np.array(
            [*operands, tile.shared_strides, tile.skew_strides, parts, factor_strides]
        )

    def _coordinates(self, extents: dict[int, int]) -> np.ndarray:
        """Every point of a box, with the lowest-numbered axis fastest."""
        coordinates = np.zeros((len(self.tile.axes), prod(extents.values())), np.int64)
        inner = 1
        for i, extent in extents.items():
            if extent > 1:
                coordinates[i].reshape(-1, extent, inner)[:] = np.arange(extent)[:, None]
                inner *= extent
        return coordinates

    def _shared_bytes(self, offsets: np.ndarray) -> np.ndarray:
        tile = self.tile
        skews = (
            offsets[SKEW] // tile.pack * tile.skew
            + offsets[PART] // tile.src_share * tile.part_skew
        )
        return offsets[SHARED] + skews

    def _positions(self, offsets: np.ndarray, origin: int = 0, first_factor: int = 0) -> np.ndarray:
        units = (self._shared_bytes(offsets) + origin) // min(self.tile.conversion.src_size, 4)
        return units + (first_factor + offsets[FACTOR] * self.tile.factor_words << 16)

    def fill_destination_rows(self, out: np.ndarray, rows_per_pass: int) -> None:
        tile, last = self.tile, self.tile.dst_run[-1]
        extents = dict(list(enumerate(tile.extents))[last:])
        extents[last] = -(-extents[last] // tile.dst_share)
        rows = self._coordinates(extents)
        rows[last] *= tile.dst_share
        # An invocation reloads its columns when its rows' alignment changes, so deal it equal ones.
        phases = self.strides[DST] @ rows % (tile.pack * tile.conversion.dst_size)
        if phases.any():
            by_invocation = (np.arange(tile.dst_rows) % rows_per_pass).argsort(kind="stable")
            rows[:, by_invocation] = rows[:, phases.argsort(kind="stable")]
        offsets = self.strides @ rows
        shares = np.minimum(self.valid[:, last] - rows[last], tile.dst_share)
        out[:, 0::4] = offsets[DST]
        out[:, 1::4] = self._positions(
            offsets, tile.origin, tile.table_words * bool(tile.factor_count)
        )
        out[:, 2::4] = shares * tile.dst_inner * (rows < self.valid).all(axis=1)

    def fill_columns(self, out: np.ndarray) -> None:
        tile = self.tile
        extents = {i: tile.extents[i] for i in tile.dst_run} | {tile.dst_run[-1]: tile.dst_share}
        positions = self._positions(self.strides @ self._coordinates(extents))
        reached = np.add.outer(np.arange(0, tile.columns, tile.pack), np.arange(tile.column_pitch))
        out[:, : reached.size] = positions.take(reached.ravel(), mode="clip")

    def fill_source_rows(self, out: np.ndarray) -> None:
        tile = self.tile
        run = tile.src_run
        extents = dict.fromkeys(run[-1:], tile.src_parts) | {
            i: tile.extents[i] for i in tile.src_row_axes
        }
        rows = self._coordinates(extents)
        rows[run[-1:]] *= tile.src_share
        offsets = self.strides @ rows
        counts = self.valid[:, run] - rows[run]
        counts[:, -1:] = np.minimum(counts[:, -1:], tile.src_share)
        reaches = (counts - 1) * self.strides[SRC, run, None]
        lowest = np.minimum(reaches, 0).sum(axis=1)
        lengths = abs(reaches).sum(axis=1) + tile.conversion.src_size
        lengths *= (rows < self.valid).all(axis=1)
        out[:, 0::2] = offsets[SRC] + lowest
        out[:, 1::2] = (self._shared_bytes(offsets) + tile.origin + lowest) & 0xFFFF | lengths << 16

    def fill_factors(self, out: np.ndarray) -> None:
        points = self._coordinates({i: self.tile.extents[i] for i in self.tile.factor_axes})
        points = np.minimum(points, self.valid - 1)
        out[:, 0::2] = self.strides[SCALE] @ points
        out[:, 1::2] = self.strides[BIAS] @ points
