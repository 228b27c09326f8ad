"""What a device allows, as far as plans and transfers depend on it."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Limits:
    """The defaults are what Vulkan promises of every device."""

    group_size: int = 128
    group_count: int = 65535
    shared_bytes: int = 16384
    push_bytes: int = 128
    allocations: int = 4096
    allocation_bytes: int = 1 << 30
    # The largest array that sparse binding can make of several allocations, or 0.
    sparse_bytes: int = 0
    # Shaders hold offsets in signed 32 bits; the margin is for lanes past the end of a run.
    span_bytes: int = (1 << 31) - (1 << 20)
    # Traffic in one dispatch and one submit: a fraction of a second on a slow integrated GPU.
    submit_bytes: int = 256 << 20
    # Pinned bytes in one submit: a fraction of a second on a slow bus.
    bus_bytes: int = 512 << 20
    # Staging for one piece of a host transfer.
    piece_bytes: int = 16 << 20
    # A temporary through which host data passes on its way.
    buffer_bytes: int = 64 << 20
    # The host reads and writes the device's own memory at full speed.
    unified_memory: bool = False
    # Staging and pinned arrays need no flush and no invalidation.
    coherent_transfers: bool = False
    # Memory can be exported and imported as file descriptors.
    external_memory: bool = False
    # Any array may come to be shared with CUDA, so all are allocated for export.
    may_meet_cuda: bool = False
    # Shaders may use 8-, 16- and 64-bit integers, and float16 conversions give IEEE's bits.
    native_types: bool = False
    # Shaders may load and store 8 and 16 bits.
    narrow_storage: bool = False
    # Shaders may multiply and add in float64, which rounds to nearest even.
    doubles: bool = False
    # An invocation can hold well over 128 words in registers.
    many_registers: bool = False

    @property
    def shader_class(self) -> str:
        """The build of the shaders that the device runs."""
        if not self.narrow_storage:
            return "words"
        return "native" if self.native_types else "portable"
