"""The kernels for ggml's block formats."""

from typing import NamedTuple

from vkcopy.core.abi.records import Kernel, Uint

_FORMAT = ("format", "block_bytes", "block_length")


class QuantizeJob(NamedTuple):
    count: Uint  # of blocks
    rank: Uint
    check_finite: Uint
    widest_store: Uint  # 4 if the blocks are dense from a word's start, 2 if each is at an even one


class DequantizeJob(NamedTuple):
    count: Uint  # of blocks
    rank: Uint


QUANTIZE = Kernel(
    "quantize", operands=("dst", "src", "status"), job=QuantizeJob, axes=4, constants=_FORMAT
)
DEQUANTIZE = Kernel(
    "dequantize", operands=("dst", "src"), job=DequantizeJob, axes=4, constants=_FORMAT
)
