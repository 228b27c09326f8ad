"""Copy, permute, cast, scale, join and quantize arrays on any Vulkan GPU."""

from vkcopy.array import Array
from vkcopy.device import Device, default_device, devices, synchronize
from vkcopy.errors import DeviceError
from vkcopy.graph import Graph, record
from vkcopy.kernel import Kernel
from vkcopy.ops.copying import copyto, explain, scale
from vkcopy.ops.creation import (
    as_strided,
    asarray,
    ascontiguousarray,
    broadcast_to,
    empty,
    empty_like,
    from_dlpack,
    full,
    ones,
    pinned_empty,
    zeros,
    zeros_like,
)
from vkcopy.ops.joining import concatenate, stack
from vkcopy.ops.quantization import dequantize, quantize
from vkcopy.ops.rearranging import pad, roll, take, tile
from vkcopy.planner.plan import KernelPlan as Plan
from vkcopy.runtime.discovery import DeviceInfo

__all__ = [
    "Array",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Graph",
    "Kernel",
    "Plan",
    "as_strided",
    "asarray",
    "ascontiguousarray",
    "broadcast_to",
    "concatenate",
    "copyto",
    "default_device",
    "dequantize",
    "devices",
    "empty",
    "empty_like",
    "explain",
    "from_dlpack",
    "full",
    "ones",
    "pad",
    "pinned_empty",
    "quantize",
    "record",
    "roll",
    "scale",
    "stack",
    "synchronize",
    "take",
    "tile",
    "zeros",
    "zeros_like",
]
