"""The figures behind the choice of tiles."""

from dataclasses import dataclass

from vkcopy.core.limits import Limits

TILE_UNROLL = 4
TILES_PER_GROUP = 3  # at most MAX_TILES in shaders/tile/tables.glsl
MIN_TILE_GROUPS = 1300  # fewer would leave a large GPU idle at the end
TILE_ROW_COLUMNS = 512
TILE_RUN_TARGETS = (128, 192, 256, 512)  # in bytes
MAX_OVERLAP = 0.3  # of a tile, to let its rows start at sectors

# The cost of starting a tile or a run, in bytes of traffic: a run's by whether it starts at a
# multiple of 128, 64 or 32 bytes, or of none.
TILE_COST = 16384
SRC_RUN_COST = (24, 64, 96, 112)
DST_RUN_COST = (24, 80, 112, 500)


@dataclass(frozen=True)
class TileTuning:
    shared_bytes: int
    long_run_bytes: int = 256  # a shared inner axis this long needs no tile

    @classmethod
    def for_device(cls, limits: Limits) -> "TileTuning":
        return cls(min(16 << 10, limits.shared_bytes))  # with more, too few groups run at once
