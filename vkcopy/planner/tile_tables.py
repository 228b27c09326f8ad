"""The tables that tell shaders/tiled.comp where a tile's rows lie. That file gives the format."""

from collections.abc import Sequence
from math import prod

import numpy as np

from vkcopy.planner.tile_layout import TileLayout

POSITION_BITS = 18
DST, SRC, SCALE, BIAS, SHARED, SKEW, FACTOR = range(7)


def encode_tables(tile: TileLayout, ragged: Sequence[int]) -> bytes:
    """One set of tables for each combination of whole and ragged ends."""
    valid = [list(tile.extents)]
    for i in ragged:
        rest = tile.axes[i].extent % tile.extents[i]
        valid += [[*extents[:i], rest, *extents[i + 1 :]] for extents in valid]
    tables = _Tables(tile, np.array(valid)[:, :, None])

    src_start, factors_start = tile.table_words, tile.table_words + 2 * tile.src_rows
    end = factors_start + 2 * tile.factor_count
    sets = np.zeros((len(valid), -(-end // 4) * 4), np.int32)
    tables.fill_destination_rows(sets[:, : 3 * tile.dst_rows])
    tables.fill_columns(sets[:, 3 * tile.dst_rows + tile.pack :])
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
        operands = list(zip(*tile.axes))[1:5]
        self.strides = np.array([*operands, tile.shared_strides, tile.skew_strides, factor_strides])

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
        return offsets[SHARED] + offsets[SKEW] // self.tile.pack * self.tile.skew

    def _positions(self, offsets: np.ndarray) -> np.ndarray:
        return 8 * self._shared_bytes(offsets) + (offsets[FACTOR] << POSITION_BITS)

    def fill_destination_rows(self, out: np.ndarray) -> None:
        tile, last = self.tile, self.tile.dst_run[-1]
        extents = dict(list(enumerate(tile.extents))[last:])
        extents[last] = -(-extents[last] // tile.row_share)
        rows = self._coordinates(extents)
        rows[last] *= tile.row_share
        # An invocation reloads its columns when its rows' alignment changes, so group equal ones.
        phases = self.strides[DST] @ rows % (tile.pack * tile.conversion.dst_size)
        rows = rows[:, phases.argsort(kind="stable")]
        offsets = self.strides @ rows
        shares = np.minimum(self.valid[:, last] - rows[last], tile.row_share)
        out[:, 0::3] = offsets[DST]
        out[:, 1::3] = self._positions(offsets) + 8 * tile.origin
        out[:, 2::3] = shares * tile.row_inner * (rows < self.valid).all(axis=1)

    def fill_columns(self, out: np.ndarray) -> None:
        tile = self.tile
        extents = {i: tile.extents[i] for i in tile.dst_run} | {tile.dst_run[-1]: tile.row_share}
        positions = self._positions(self.strides @ self._coordinates(extents))
        out[:, : len(positions)] = positions

    def fill_source_rows(self, out: np.ndarray) -> None:
        tile = self.tile
        rows = self._coordinates({i: tile.extents[i] for i in tile.src_row_axes})
        offsets = self.strides @ rows
        reaches = (self.valid[:, tile.src_run, 0] - 1) * self.strides[SRC, tile.src_run]
        lowest = np.minimum(reaches, 0).sum(axis=1, keepdims=True)
        lengths = abs(reaches).sum(axis=1, keepdims=True) + tile.conversion.src_size
        lengths = lengths * (rows < self.valid).all(axis=1)
        out[:, 0::2] = offsets[SRC] + lowest
        out[:, 1::2] = self._shared_bytes(offsets) + (tile.origin + lowest) | lengths << 16

    def fill_factors(self, out: np.ndarray) -> None:
        points = self._coordinates({i: self.tile.extents[i] for i in self.tile.factor_axes})
        points = np.minimum(points, self.valid - 1)
        out[:, 0::2] = self.strides[SCALE] @ points
        out[:, 1::2] = self.strides[BIAS] @ points
