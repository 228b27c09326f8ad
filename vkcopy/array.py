"""The array class: attributes, views, indexing, and the ways back to the host."""

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from vkcopy.core import dtypes
from vkcopy.core import layout as layouts
from vkcopy.core.layout import Shape, ShapeLike, dense
from vkcopy.device import Device, resolve
from vkcopy.engine import general, indexed
from vkcopy.engine.operands import Operand, broadcast, layout_of, refuse_while_recording
from vkcopy.engine.transfer import raise_faults
from vkcopy.engine.views import View
from vkcopy.errors import DeviceError
from vkcopy.interop import dlpack
from vkcopy.ops import arguments, selection
from vkcopy.runtime.commands import capture
from vkcopy.runtime.context import Context

PRINTED_ELEMENTS = 1000


class Flags(NamedTuple):
    c_contiguous: bool
    f_contiguous: bool
    writeable: bool
    aligned: bool

    def __getitem__(self, name: str) -> bool:  # type: ignore[override]
        short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "A": "aligned"}
        return self._asdict()[short.get(name, name.lower())]


class Array(View):
    """A view of device memory, with the attributes and methods of a NumPy array.

    Make one with `asarray`, `empty`, `zeros` or `full`. `address` is that of its first element,
    valid on `device` while the array lives.
    """

    __slots__ = ()
    device: Device

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def strides(self) -> Shape:
        """The step along each axis, in bytes."""
        return self.layout.strides

    @property
    def dtype(self) -> np.dtype:
        return self.layout.dtype

    @property
    def ndim(self) -> int:
        return len(self.layout.shape)

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def itemsize(self) -> int:
        return self.layout.itemsize

    @property
    def nbytes(self) -> int:
        return self.layout.nbytes

    @property
    def ne(self) -> Shape:
        """The shape in ggml's order, fastest axis first."""
        return self.shape[::-1]

    @property
    def nb(self) -> Shape:
        """The strides in ggml's order."""
        return self.strides[::-1]

    @property
    def flags(self) -> Flags:
        writeable = self.writable and not self.layout.overlaps_itself
        return Flags(self.layout.c_contiguous, self.T.layout.c_contiguous, writeable, self.aligned)

    @property
    def T(self) -> Self:
        return self.transpose()

    def transpose(self, *axes: Any) -> Self:
        order = axes[0] if len(axes) == 1 else axes or None
        return self.with_layout(layouts.transposed(self.layout, order))

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        order = list(range(self.ndim))
        first, second = (normalize_axis_index(axis, self.ndim) for axis in (axis1, axis2))
        order[first], order[second] = second, first
        return self.transpose(order)

    def squeeze(self, axis: ShapeLike | None = None) -> Self:
        return self.with_layout(layouts.squeezed(self.layout, axis))

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> "Array":
        """A view if one exists, else a copy; `copy` can demand or forbid the copy."""
        extents = layouts.inferred_shape(self.size, shape[0] if len(shape) == 1 else shape)
        if order == "F" or (order == "A" and self.flags["F"] and not self.flags["C"]):
            return self.T.reshape(extents[::-1], copy=copy).T
        if order not in ("C", "A"):
            raise ValueError(f"order must be 'C', 'F' or 'A', not {order!r}")
        if not copy and (layout := layouts.reshaped(self.layout, extents)):
            return self.with_layout(layout)
        if copy is False:
            raise ValueError("Unable to avoid creating a copy while reshaping.")
        return self.copy().with_layout(dense(extents, self.dtype))

    def ravel(self) -> "Array":
        return self.reshape(-1, copy=not self.layout.c_contiguous)

    def view(self, dtype: DTypeLike | None = None) -> Self:
        """The same bytes as another type."""
        wanted = self.dtype if dtype is None else dtype
        native = dtypes.element_type(wanted)
        if native != np.dtype(wanted):
            raise TypeError(
                f"device arrays are in native byte order, and {np.dtype(wanted)} is not"
            )
        return self.with_layout(layouts.reinterpreted(self.layout, native))

    def astype(
        self,
        dtype: DTypeLike,
        *,
        casting: str = "unsafe",
        copy: bool = True,
        saturate: bool = False,
    ) -> "Array":
        """A C-contiguous copy of another type."""
        dtype = dtypes.element_type(dtype)
        if not copy and not saturate and dtype == self.dtype and self.layout.c_contiguous:
            return self
        dtypes.check_cast(dtype, self.dtype, casting)
        result = Array.allocate(self.device, dense(self.shape, dtype))
        general.copy(self.device, result, self, saturate=saturate)
        return result

    def copy(self) -> "Array":
        """A C-contiguous copy."""
        return self.astype(self.dtype)

    def fill(self, value: Any) -> None:
        self[...] = value

    def numpy(self, out: np.ndarray | None = None, *, progress: bool = False) -> np.ndarray:
        """Downloads into a new C-contiguous array, or into `out`, which has the same shape."""
        refuse_while_recording("a download")
        if out is None:
            out = np.empty(self.shape, self.dtype)
        device = arguments.device_of([out, self])
        _, dst = result_array(device, out, self.shape, self.dtype)
        dtypes.check_cast(layout_of(dst).dtype, self.dtype, "same_kind")
        general.copy(device, dst, self, progress=progress)
        raise_faults(device, dst)
        return out

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __getitem__(self, key: Any) -> "Array":
        chosen = selection.parse(self, key)
        return self.sliced(key) if chosen is None else gathered(self.device, chosen)

    def __setitem__(self, key: Any, value: Any) -> None:
        chosen = selection.parse(self, key)
        dst = arguments.destination(self.sliced(key) if chosen is None else chosen.table)
        src = arguments.assigned_value(self.device, value, self.dtype)
        dtypes.check_cast(self.dtype, layout_of(src).dtype, "unsafe")
        if chosen is None:
            general.copy(self.device, dst, broadcast(src, layout_of(dst).shape))
        else:
            assert isinstance(dst, View)
            rows = selection.reshaped(broadcast(src, chosen.shape), chosen.flat_shape)
            indexed.scatter(dst, rows, chosen.indices, chosen.axis)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return map(self.sliced, range(len(self)))

    def __eq__(self, other: object) -> Any:
        """Compares on the host, as NumPy does."""
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    def __contains__(self, value: object) -> bool:
        return value in self.numpy()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError("the truth value of an array is ambiguous unless it has one element")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("an array on a device cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The CPU, where the exported copy lies."""
        return dlpack.CPU, 0

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a copy on the CPU."""
        if copy is False or (dl_device and operator.index(dl_device[0]) != dlpack.CPU):
            raise BufferError("an Array can only be exported as a copy on the CPU")
        return dlpack.export(self.numpy(), max_version)

    def __reduce__(self) -> tuple:
        return _unpickled, (self.numpy(),)

    def __copy__(self) -> "Array":
        return self.copy()

    def __deepcopy__(self, memo: dict) -> "Array":
        return self.copy()

    def __repr__(self) -> str:
        summary = f"shape={self.shape}, dtype={self.dtype}, device={self.device.name!r}"
        if self.size > PRINTED_ELEMENTS or capture.recordings is not None:
            return f"Array({summary})"
        try:
            self.device.stream.wait()
            if self.device.has_faults:  # those are for the program's own next wait
                return f"Array({summary})"
            values = np.array2string(self.numpy(), separator=", ", prefix="Array(")
        except DeviceError:
            return f"Array({summary})"
        return f"Array({values}, {summary})"


def gathered(device: Context, chosen: selection.Selection) -> Array:
    dtype = layout_of(chosen.table).dtype
    result = Array.allocate(device, dense(chosen.flat_shape, dtype))
    indexed.gather(device, result, chosen.table, chosen.indices, chosen.axis)
    return result.with_layout(dense(chosen.shape, dtype))


def result_array(device: Context, out: Any, shape: Shape, dtype: np.dtype) -> tuple[Any, Operand]:
    """What an operation returns and what it writes: a new array, or `out` if that fits."""
    if out is None:
        result = Array.allocate(device, dense(layouts.as_shape(shape), dtype))
        return result, result
    dst = arguments.destination(out)
    if layout_of(dst).shape != shape:
        raise ValueError(f"out has shape {layout_of(dst).shape}, but the result has shape {shape}")
    return out, dst


def _unpickled(values: np.ndarray) -> Array:
    result = Array.allocate(resolve(None), dense(values.shape, values.dtype))
    result[...] = values
    return result
