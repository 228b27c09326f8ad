"""Keeps NumPy's functions on the device where vkcopy has one of the same name."""

from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any

import numpy as np

import vkcopy
from vkcopy.errors import UnsupportedMode, UnsupportedType

ON_DEVICE: dict[Callable, Callable] = {
    getattr(np, name): getattr(vkcopy, name) for name in vkcopy.__all__ if hasattr(np, name)
}


def dispatch(
    function: Callable, types: Collection[type], args: tuple, kwargs: dict[str, Any]
) -> Any:
    if not all(issubclass(each, vkcopy.Array | np.ndarray) for each in types):
        return NotImplemented
    if function in (np.shares_memory, np.may_share_memory):
        return _share_memory(function, *args, **kwargs)
    ours = ON_DEVICE.get(function)
    # NumPy's own code downloads the arrays. The functions that take `like=` have none.
    numpys = getattr(function, "_implementation", None)
    if not ours or (function is np.where and len(args) == 1):
        return numpys(*args, **kwargs) if numpys else NotImplemented
    if kwargs.get("device") == "cpu" and numpys:
        return numpys(*args, **kwargs)
    if function is np.zeros_like and "a" in kwargs:
        args, kwargs = (kwargs["a"],), {key: each for key, each in kwargs.items() if key != "a"}
    try:
        return ours(*args, **kwargs)
    except (UnsupportedMode, UnsupportedType):
        if not numpys or function in (np.copyto, np.put_along_axis):
            raise
    downloaded = [np.asarray(each) if isinstance(each, vkcopy.Array) else each for each in args]
    return numpys(*downloaded, **kwargs)


def _share_memory(function: Callable, a: Any, b: Any, /, *args: Any, **kwargs: Any) -> bool:
    """NumPy looks only at addresses for this, so it can be given those of the device."""

    def stand_in(array: vkcopy.Array) -> np.ndarray:
        place = {"data": (array._address, True), "shape": array.shape, "strides": array.strides}
        interface = place | {"typestr": f"V{array.itemsize}", "version": 3}
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    both = isinstance(a, vkcopy.Array) and isinstance(b, vkcopy.Array)
    if not both or a._context is not b._context or not a.size or not b.size:
        return False
    return bool(function(stand_in(a), stand_in(b), *args, **kwargs))
