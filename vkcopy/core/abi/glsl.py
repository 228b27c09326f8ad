"""Writes the shaders' side of the contract. Only the build uses this."""

import pkgutil
from collections.abc import Iterator
from enum import IntEnum
from importlib import import_module
from types import ModuleType

from vkcopy.core import abi
from vkcopy.core.abi import common
from vkcopy.core.abi.records import BitFields, Kernel, Record, specialization_constants


def headers() -> Iterator[tuple[Kernel, str]]:
    """Every kernel, with the text of its "abi/NAME.glsl"."""
    group_size, *constants = common.Constants._fields
    shared = [f"layout(local_size_x_id = 0) in; // {group_size}"]
    shared += [*specialization_constants(constants, 1), *_definitions(common)]
    shared += ["const uint GROUP = gl_WorkGroupSize.x;"]
    for info in pkgutil.iter_modules(abi.__path__):
        module = import_module(f"{abi.__name__}.{info.name}")
        own = [line for line in _definitions(module) if line not in shared]
        for kernel in vars(module).values():
            if isinstance(kernel, Kernel):
                lines = [*shared, *own, *kernel.glsl(len(common.Constants._fields))]
                yield kernel, "\n".join([f"// Generated from {module.__name__}.", *lines, ""])


def _definitions(module: ModuleType) -> Iterator[str]:
    for name, value in vars(module).items():
        if isinstance(value, BitFields | Record):
            yield from value.glsl()
        elif isinstance(value, type) and issubclass(value, IntEnum):
            yield from (f"const uint {each.name} = {each.value}u;" for each in value)
        elif type(value) is int and name.isupper():
            yield f"const uint {name} = {value}u;"
