"""DLPack capsules. NumPy makes and consumes them, and we amend what it does not know.

The float types that it lacks cross as integers, and CUDA memory passes for the CPU's.
"""

import ctypes
from typing import Any

import numpy as np

from vkcopy.core.dtypes import element_type

# DLDeviceType
CPU, CUDA = 1, 2
HOST_READABLE = (CPU, 3, 11, 13)  # also CUDA's pinned memory, ROCm's, and CUDA's managed memory
LEGACY_STREAM = 1

_IS_COPIED = 2
_UNSIGNED, _FIRST_FLOAT8 = 1, 7  # DLDataTypeCode; the 8-bit floats came with version 1.1
_VERSIONED = b"dltensor_versioned"
_TYPES = {
    4: "bfloat16",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
_CODES = {name: code for code, name in _TYPES.items()}


class _Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


class _Versioned(ctypes.Structure):
    """The start of a DLManagedTensorVersioned. The older DLManagedTensor starts with the tensor."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _contents(capsule: object) -> tuple[_Tensor, _Versioned | None]:
    name = _name_of(capsule)
    pointer = _pointer_of(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(pointer), None
    if name != _VERSIONED or (managed := _Versioned.from_address(pointer)).version[0] != 1:
        raise BufferError("not a fresh capsule of DLPack 0 or 1")
    return managed.tensor, managed


class _ForNumPy:
    def __init__(self, producer: Any, stream: int | None) -> None:
        self.producer = producer
        self.stream = stream
        self.dtype: str | None = None

    def __dlpack__(self, **options: Any) -> Any:
        if options.get("max_version"):
            options["max_version"] = 1, 1
        if self.stream:
            options["stream"] = self.stream
        capsule = self.producer.__dlpack__(**options)
        tensor, _ = _contents(capsule)
        self.dtype = _TYPES.get(tensor.type_code)
        if self.dtype is not None:
            tensor.type_code = _UNSIGNED
        if self.stream:
            tensor.device[:] = CPU, 0
        return capsule


def to_numpy(producer: Any, stream: int | None = None) -> np.ndarray:
    """A view of a tensor's memory. With a `stream` it is CUDA's, and the host must not read it."""
    source = _ForNumPy(producer, stream)
    array = np.from_dlpack(source)
    return array if source.dtype is None else array.view(element_type(source.dtype))


def export(
    array: np.ndarray,
    max_version: tuple[int, int] | None,
    copied: bool = False,
    device: tuple[int, int] = (CPU, 0),
) -> Any:
    """A capsule that keeps `array` alive. `copied` tells the consumer that it alone has it."""
    code = _CODES.get(array.dtype.name)
    plain = array if code is None else array.view(f"u{array.itemsize}")
    capsule = plain.__dlpack__(max_version=max_version, copy=None)
    tensor, managed = _contents(capsule)
    tensor.device[:] = device
    if code is not None:
        tensor.type_code = code
    if managed:
        managed.flags |= _IS_COPIED * copied
        managed.version[1] = max(managed.version[1], tensor.type_code >= _FIRST_FLOAT8)
    return capsule
