"""The figures behind the choice of tiles, for one device. They were measured on an H100."""

from dataclasses import dataclass

from vkcopy.core.limits import Limits


@dataclass(frozen=True, eq=False)
class StripTuning:
    group_size: int
    shared_bytes: int
    load_bytes: int = 48  # that an invocation keeps in flight
    row_targets: tuple[int, ...] = (32, 64, 128, 256, 512, 1024)  # the lengths to try, in bytes
    steps: int = 8  # in a strip, at most; no more than MAX_STEPS
    # Carrying tails beats tables where lines are this long, and aligned to no more than this.
    long_line_steps: int = 3
    odd_line_bytes: int = 4
    least_groups: int = 500  # fewer would leave a large GPU idle
    # The cost of starting each of these, and of sharing one element alone, in bytes of traffic.
    tile_cost: int = 8192
    row_cost: int = 32
    line_cost: int = 64
    element_cost: float = 0.3
    conflict_cost: float = 0.3  # for a store to shared memory that must wait for its bank


@dataclass(frozen=True, eq=False)
class TableTuning:
    shared_bytes: int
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


@dataclass(frozen=True, eq=False)
class TileTuning:
    strips: StripTuning
    tables: TableTuning
    long_run_bytes: int = 256  # a shared inner axis this long needs no tile
    tables_from_bytes: int = 32 << 20  # of traffic

    @classmethod
    def for_device(cls, limits: Limits) -> "TileTuning":
        shared_bytes = min(16 << 10, limits.shared_bytes)  # with more, too few groups run at once
        strips = StripTuning(min(256, limits.group_size), shared_bytes)
        return cls(strips, TableTuning(shared_bytes))
