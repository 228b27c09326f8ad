"""The few calls of CUDA's driver that sharing needs, through NVIDIA's `cuda-bindings`."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from vkcopy.errors import DeviceError
from vkcopy.runtime.storage import Slab


@cache
def api() -> Any:
    try:
        from cuda.bindings import driver  # type: ignore[import-not-found, import-untyped]

        _checked("cuInit", driver.cuInit(0))
    except ImportError as error:
        raise DeviceError("sharing with CUDA needs cuda-bindings: install vkcopy[cuda]") from error
    except RuntimeError as error:
        raise DeviceError(f"CUDA is not available: {error}") from error
    return driver


def _checked(name: str, results: tuple) -> Any:
    status, *values = results
    if status:
        raise DeviceError(f"{name} failed with {status.name}")
    return values[0] if values else None


def cu(name: str, *arguments: Any) -> Any:
    return _checked(name, getattr(api(), name)(*arguments))


@cache
def uuids() -> list[bytes]:
    """Those of the GPUs that CUDA sees, by ordinal."""
    devices = [cu("cuDeviceGet", ordinal) for ordinal in range(cu("cuDeviceGetCount"))]
    return [bytes(cu("cuDeviceGetUuid", each).bytes) for each in devices]


@cache
def _primary_context(ordinal: int) -> Any:
    """The one that PyTorch, CuPy and JAX use."""
    return cu("cuDevicePrimaryCtxRetain", cu("cuDeviceGet", ordinal))


@contextmanager
def on_gpu(ordinal: int) -> Iterator[None]:
    cu("cuCtxPushCurrent", _primary_context(ordinal))
    try:
        yield
    finally:
        cu("cuCtxPopCurrent")


def synchronize(ordinal: int) -> None:
    with on_gpu(ordinal):
        cu("cuCtxSynchronize")


def copy_rows(dst: int, dst_pitch: int, src: int, src_pitch: int, width: int, rows: int) -> None:
    """Queues a copy on the legacy stream of the current context."""
    if rows == 1:
        cu("cuMemcpyDtoDAsync", dst, src, width, 0)
        return
    copy = api().CUDA_MEMCPY2D()
    copy.dstMemoryType = copy.srcMemoryType = api().CUmemorytype.CU_MEMORYTYPE_DEVICE
    copy.dstDevice, copy.dstPitch, copy.srcDevice, copy.srcPitch = dst, dst_pitch, src, src_pitch
    copy.WidthInBytes, copy.Height = width, rows
    cu("cuMemcpy2DUnaligned", copy)


class Mapping:
    """A slab in CUDA's address space. It holds the memory, whatever becomes of the device."""

    def __init__(self, ordinal: int, slab: Slab) -> None:
        driver, mapped = api(), []  # type: ignore[var-annotated]
        with on_gpu(ordinal):
            self.address = int(cu("cuMemAddressReserve", slab.size, 0, 0, 0))
            own = ordinal, self.address, slab.size, mapped, slab.buffer, os.getpid()
            weakref.finalize(self, _unmap, *own).atexit = False
            start = self.address
            for number, size in enumerate(slab.parts):
                _map_descriptor(slab.buffer.export_fd(number), start, size)
                mapped.append((start, size))
                start += size
            access = driver.CUmemAccessDesc()
            access.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
            access.location.id = ordinal
            access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
            cu("cuMemSetAccess", self.address, slab.size, [access], 1)


def _map_descriptor(fd: int, address: int, size: int) -> None:
    try:
        kind = api().CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
        handle = cu("cuMemImportFromShareableHandle", fd, kind)
    finally:
        os.close(fd)
    try:
        cu("cuMemMap", address, size, 0, handle, 0)
    finally:
        cu("cuMemRelease", handle)  # the mapping holds the memory


def _unmap(
    ordinal: int, address: int, size: int, mapped: list[tuple[int, int]], _buffer: object, pid: int
) -> None:
    if pid != os.getpid():
        return
    with on_gpu(ordinal):
        cu("cuCtxSynchronize")  # a library frees a tensor while its kernels still run
        for part in mapped:
            cu("cuMemUnmap", *part)
        cu("cuMemAddressFree", address, size)
