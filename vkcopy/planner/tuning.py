"""The figures behind the planner's rules. docs/performance.md says where they were measured."""

GROUP_SIZE = 256
SECTOR_BYTES = 32  # the least that memory moves

CONTIGUOUS_UNROLL = 2
STRIDED_UNROLL = 2
DECODE_UNROLL = 2
ENCODE_GROUP_SIZE = 128

# A shared inner axis this long needs no tile, and below this size a tile's tables do not pay.
LONG_RUN_BYTES = 256
SMALL_COPY_BYTES = 128 << 10

TILE_SHARED_BYTES = 15 << 10
TILE_UNROLL = 3
TILES_PER_GROUP = 4
MIN_TILE_GROUPS = 2048  # fewer would leave a large GPU idle at the end
TILE_MAX_PACK = 8
TILE_ROW_COLUMNS = 256
TILE_RUN_TARGETS = (64, 128, 256, 512, 2048)
# The cost of starting a tile or a run, in bytes of traffic: (aligned to sectors, not aligned).
TILE_COST = 4096
SRC_RUN_COST = (64, 96)
DST_RUN_COST = (32, 112)

# A join of more inputs than this batches them; inputs narrower than this interleave.
SEPARATE_INPUTS = 8
NARROW_INPUT_BYTES = 128
INTERLEAVE_UNROLL = 4
