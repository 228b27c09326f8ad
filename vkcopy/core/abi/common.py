"""What all kernels share: element types, conversions, faults and specialization constants."""

from enum import IntEnum
from typing import NamedTuple

from vkcopy.core.abi.records import BitFields

SECTOR_BYTES = 32  # the least that memory moves


class Kind(IntEnum):
    RAW = 0  # bits that only move, so the code of such a type is its size
    BOOL = 1
    UNSIGNED = 2
    SIGNED = 3
    FLOAT = 4


class Specials(IntEnum):
    """How a float type spends the codes that are not ordinary numbers."""

    IEEE = 0
    NO_INFINITY = 1
    NO_NEGATIVE_ZERO = 2
    POWERS_OF_TWO = 3  # no sign, no zero and no infinity


TYPE = BitFields("type", size=8, kind=4, fraction=6, specials=2, bias=12)

FLOAT16 = TYPE.pack(size=2, kind=Kind.FLOAT, fraction=10, bias=15)
BFLOAT16 = TYPE.pack(size=2, kind=Kind.FLOAT, fraction=7, bias=127)
FLOAT32 = TYPE.pack(size=4, kind=Kind.FLOAT, fraction=23, bias=127)
FLOAT64 = TYPE.pack(size=8, kind=Kind.FLOAT, fraction=52, bias=1023)
INT64 = TYPE.pack(size=8, kind=Kind.SIGNED)


class Scaling(IntEnum):
    UNSCALED = 0
    BY_SCALARS = 1  # the job holds the bits of the scale and the bias in place of addresses
    BY_ARRAYS = 2


class Bounds(IntEnum):
    """What becomes of an index outside its axis."""

    RAISE = 0  # a negative one counts from the end; any other is a fault, and is skipped
    WRAP = 1
    CLIP = 2
    DROP = 3  # it is skipped, a negative one too


class Fault(IntEnum):
    """What a kernel can leave in its status word."""

    BAD_INDEX = 1
    NOT_FINITE = 2
    BAD_IMPORTANCE = 3


class Constants(NamedTuple):
    """The specialization constants of every kernel, in the order of their ids."""

    group_size: int
    pack: int  # elements in one store
    unroll: int  # loads that an invocation keeps in flight
    dst_type: int
    src_type: int
    scaling: int
    work_type: int  # that of the scale and the bias, and of the arithmetic with them
    saturate: int
    nearest: int  # floats round to integers, and are not truncated


# Drivers inline all code before they drop what is dead, and that is most of a first use's time.
# So a kernel that converts elements is built once for each amount of conversion code.
CASTING_VARIANTS = {
    "bits": (),
    "cast": ("WITH_CASTS",),
    "cast64": ("WITH_CASTS", "WITH_64_BITS"),
}
SCALING_VARIANTS = CASTING_VARIANTS | {
    "scale": ("WITH_CASTS", "WITH_SCALING"),
    "scale64": ("WITH_CASTS", "WITH_SCALING", "WITH_64_BITS"),
    "double": ("WITH_CASTS", "WITH_SCALING", "WITH_64_BITS", "WITH_DOUBLES"),
}

# Capabilities cannot be specialized, so each variant is also built for each class of device.
DEVICE_CLASSES = {
    "native": ("NATIVE_TYPES", "NARROW_STORAGE"),
    "portable": ("NARROW_STORAGE",),
    "words": (),
}
