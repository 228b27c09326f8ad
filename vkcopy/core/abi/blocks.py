"""The kernels for ggml's block formats. Each is built once for each family of formats."""

from enum import IntEnum
from typing import NamedTuple

from vkcopy.core import formats
from vkcopy.core.abi.records import Kernel, Uint

CODEBOOK_ZERO = formats.CODEBOOK_ZERO
EACH_BYTE = 0x01010101

# The values of FORMAT, by which a family's file tells its members apart.
Format = IntEnum("Format", {each.name.upper(): each.ggml_type for each in formats.FORMATS})  # type: ignore[misc]

_FORMAT = ("format", "block_bytes", "block_length")


def _families(*, to_encode: bool) -> dict[str, str]:
    chosen = [each for each in formats.FORMATS if each.encodable or not to_encode]
    return {each.family: f"formats/{each.family}.glsl" for each in chosen}


class QuantizeJob(NamedTuple):
    blocks: Uint
    rank: Uint
    check_finite: Uint
    widest_store: Uint  # 4 if the blocks are dense from a word's start, 2 if each is at an even one


class DequantizeJob(NamedTuple):
    blocks: Uint
    rank: Uint


class RowVarianceJob(NamedTuple):
    rows: Uint
    rank: Uint
    columns: Uint  # in this dispatch
    resumes: Uint  # dst holds the sum of the columns before these
    divisor: Uint  # the bits of a float: the whole row's length in the last dispatch, else 1


QUANTIZE = Kernel(
    "quantize",
    operands=("dst", "src", "importance", "variances", "status"),
    job=QuantizeJob,
    axes=4,
    constants=(
        *_FORMAT,
        "sub_length",
        "loads_together",
        "weighted",
        "uses_row_variance",
        "many_registers",
    ),
    includes=_families(to_encode=True),
)
DEQUANTIZE = Kernel(
    "dequantize",
    operands=("dst", "src"),
    job=DequantizeJob,
    axes=4,
    constants=_FORMAT,
    includes=_families(to_encode=False),
)
ROW_VARIANCE = Kernel("row_variance", operands=("dst", "src"), job=RowVarianceJob, axes=4)
