"""Copy, permute, cast, scale, join and quantize arrays on any Vulkan GPU."""

from vkcopy.array import Array
from vkcopy.device import Device, default_device, devices, synchronize
from vkcopy.engine.explaining import Plan
from vkcopy.errors import DeviceError
from vkcopy.graph import Graph, record
from vkcopy.interop.external import ExternalMemory, from_external
from vkcopy.kernel import Kernel
from vkcopy.ops.copying import copyto, explain, scale, where
from vkcopy.ops.creation import (
    array,
    asarray,
    ascontiguousarray,
    astype,
    copy,
    empty,
    empty_like,
    from_dlpack,
    full,
    full_like,
    ones,
    ones_like,
    pinned_empty,
    zeros,
    zeros_like,
)
from vkcopy.ops.indexing import assign, put_along_axis, take, take_along_axis
from vkcopy.ops.joins import concat, concatenate, hstack, stack, vstack
from vkcopy.ops.quantization import dequantize, quantize
from vkcopy.ops.rearranging import pad, repeat, roll, tile
from vkcopy.ops.views import (
    array_split,
    as_strided,
    broadcast_arrays,
    broadcast_to,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    permute_dims,
    ravel,
    reshape,
    rot90,
    split,
    squeeze,
    swapaxes,
    transpose,
    unstack,
)
from vkcopy.runtime.capabilities import DeviceInfo

__version__ = "0.2.0"
__all__ = [
    "Array",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "ExternalMemory",
    "Graph",
    "Kernel",
    "Plan",
    "array",
    "array_split",
    "as_strided",
    "asarray",
    "ascontiguousarray",
    "assign",
    "astype",
    "broadcast_arrays",
    "broadcast_to",
    "concat",
    "concatenate",
    "copy",
    "copyto",
    "default_device",
    "dequantize",
    "devices",
    "empty",
    "empty_like",
    "expand_dims",
    "explain",
    "flip",
    "from_dlpack",
    "from_external",
    "full",
    "full_like",
    "hstack",
    "matrix_transpose",
    "moveaxis",
    "ones",
    "ones_like",
    "pad",
    "permute_dims",
    "pinned_empty",
    "put_along_axis",
    "quantize",
    "ravel",
    "record",
    "repeat",
    "reshape",
    "roll",
    "rot90",
    "scale",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "synchronize",
    "take",
    "take_along_axis",
    "tile",
    "transpose",
    "unstack",
    "vstack",
    "where",
    "zeros",
    "zeros_like",
]
