"""Reads from a user's SPIR-V module what decides whether it can run."""

from typing import NamedTuple

import numpy as np

_MAGIC = 0x07230203
_ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY, _DECORATE = 15, 16, 17, 71
_GL_COMPUTE, _LOCAL_SIZE, _BINDING = 5, 17, 33
_FEATURE_OF_CAPABILITY = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    22: "shaderInt16",
    39: "shaderInt8",
}


class Requirements(NamedTuple):
    features: frozenset[str]
    group_size: int


def inspect(spirv: bytes) -> Requirements:
    """Raises ValueError unless this is a compute shader that takes only push constants."""
    words = np.frombuffer(spirv[: len(spirv) // 4 * 4], np.uint32).tolist()
    if len(spirv) % 4 or len(words) < 5 or words[0] != _MAGIC:
        raise ValueError(
            "not a SPIR-V module; compile with glslangValidator --target-env vulkan1.2"
        )
    features, group_size, has_main = set(), 1, False
    position = 5
    while position < len(words):
        length, opcode = divmod(words[position], 1 << 16)
        if not length or position + length > len(words):
            raise ValueError("the SPIR-V module is cut short or corrupt")
        first, second, *rest = [*words[position + 1 : position + length], 0, 0]
        if opcode == _DECORATE and second == _BINDING:
            raise ValueError(
                "the shader has descriptor bindings, and vkcopy binds none: "
                "take each array as a buffer_reference in the push constants"
            )
        if opcode == _ENTRY_POINT and first == _GL_COMPUTE:
            has_main |= np.array(rest, np.uint32).tobytes().startswith(b"main\0")
        elif opcode == _EXECUTION_MODE and second == _LOCAL_SIZE and len(rest) > 3:
            group_size = rest[0] * rest[1] * rest[2]
        elif opcode == _CAPABILITY and first in _FEATURE_OF_CAPABILITY:
            features.add(_FEATURE_OF_CAPABILITY[first])
        position += length
    if not has_main:
        raise ValueError("the SPIR-V module has no compute entry point named 'main'")
    if words[-1] != 1 << 16 | 56:  # OpFunctionEnd
        raise ValueError("the SPIR-V module is cut short or corrupt")
    return Requirements(frozenset(features), group_size)
