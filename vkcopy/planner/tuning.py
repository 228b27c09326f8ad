"""The figures behind the planner's rules. docs/performance.md says where they were measured."""

GROUP_SIZE = 256
SECTOR_BYTES = 32  # the least that memory moves

CONTIGUOUS_UNROLL = 2  # where a pack's source is short, or a lookup table has to pay off
STRIDED_UNROLL = 2
DECODE_UNROLL = 1
ENCODE_GROUP_SIZE = 64

# A shared inner axis this long needs no tile, and below this size a tile's tables do not pay.
LONG_RUN_BYTES = 256
SMALL_COPY_BYTES = 128 << 10

TILE_SHARED_BYTES = 16 << 10  # with more, too few groups run at once
TILE_UNROLL = 4
TILES_PER_GROUP = 3  # at most MAX_TILES in shaders/tile_tables.glsl
MIN_TILE_GROUPS = 1300  # fewer would leave a large GPU idle at the end
TILE_ROW_COLUMNS = 512
TILE_RUN_TARGETS = (128, 192, 256, 512)  # in bytes
MAX_OVERLAP = 0.3  # of a tile, to let its rows start at sectors

# The cost of starting a tile or a run, in bytes of traffic: a run's by whether it starts at a
# multiple of 128, 64 or 32 bytes, or of none.
TILE_COST = 16384
SRC_RUN_COST = (24, 64, 96, 112)
DST_RUN_COST = (24, 80, 112, 500)

# A join of more inputs than this batches them; inputs narrower than this interleave.
SEPARATE_INPUTS = 8
NARROW_INPUT_BYTES = 128
INTERLEAVE_UNROLL = 8
INTERLEAVE_MAX_PACK = 8
