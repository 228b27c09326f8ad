"""The figures behind the choice of tiles, for one device. They were measured on an H100."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class TileTuning:
    shared_bytes: int = 16 << 10  # with more, too few groups run at once
    # A shared inner axis with this many elements or bytes needs no tile, even if the source's runs
    # backwards or skips every other element.
    long_run: int = 128
    long_run_bytes: int = 256
    unroll: int = 4
    tiles_a_group: int = 3  # no more than MAX_TILES in shaders/tile/tables.glsl
    least_groups: int = 1300  # fewer would leave a large GPU idle at the end
    row_columns: int = 512
    run_targets: tuple[int, ...] = (128, 192, 256, 512)  # in bytes
    most_overlap: float = 0.3  # of a tile, to let its rows start at sectors
    # The cost of starting a tile or a run, in bytes of traffic: a run's by whether it starts at a
    # multiple of 128, 64 or 32 bytes, or of none.
    tile_cost: int = 16384
    src_run_costs: tuple[int, ...] = (24, 64, 96, 112)
    dst_run_costs: tuple[int, ...] = (24, 80, 112, 500)
