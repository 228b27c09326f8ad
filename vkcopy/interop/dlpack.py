"""DLPack for CPU tensors. NumPy does the exchange; the float types it lacks cross as integers."""

import ctypes
from typing import Any

import numpy as np

from vkcopy.core.dtypes import element_type

CPU, _CUDA_PINNED = 1, 3
_IS_COPIED = 2
_UNSIGNED = 1
_VERSIONED = b"dltensor_versioned"
_TYPES = {
    4: "bfloat16",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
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


def _tensor_in(capsule: object) -> _Tensor:
    name = _name_of(capsule)
    pointer = _pointer_of(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(pointer)
    if name != _VERSIONED or _Versioned.from_address(pointer).version[0] != 1:
        raise BufferError("not a fresh capsule of DLPack 0 or 1")
    return _Versioned.from_address(pointer).tensor


class _AsIntegers:
    def __init__(self, producer: Any) -> None:
        self.producer = producer
        self.dtype: str | None = None

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.producer.__dlpack__(**options)
        tensor = _tensor_in(capsule)
        self.dtype = _TYPES.get(tensor.type_code)
        if self.dtype is not None:
            tensor.type_code = _UNSIGNED
        return capsule


def to_numpy(producer: Any) -> np.ndarray:
    """A view of a CPU tensor's memory."""
    if producer.__dlpack_device__()[0] not in (CPU, _CUDA_PINNED):
        raise BufferError("only CPU tensors can be read through DLPack; move this one to the CPU")
    source = _AsIntegers(producer)
    array = np.from_dlpack(source)
    return array if source.dtype is None else array.view(element_type(source.dtype))


def export(array: np.ndarray, max_version: tuple[int, int] | None) -> Any:
    """A capsule for a fresh copy, which the consumer may keep and write."""
    code = _CODES.get(array.dtype.name)
    plain = array if code is None else array.view(f"u{array.itemsize}")
    capsule = plain.__dlpack__(max_version=max_version, copy=None)
    if code is not None:
        _tensor_in(capsule).type_code = code
    if _name_of(capsule) == _VERSIONED:
        _Versioned.from_address(_pointer_of(capsule, _VERSIONED)).flags |= _IS_COPIED
    return capsule
