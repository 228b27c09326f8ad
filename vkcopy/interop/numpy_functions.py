"""Keeps NumPy's functions on the device where vkcopy has one of the same name."""

from collections.abc import Callable, Collection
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
