"""Reads from a user's SPIR-V module what decides whether it can run."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

_MAGIC, _VERSION_1_5, _FUNCTION_END = 0x07230203, 0x10500, 1 << 16 | 56
_ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY, _TYPE_POINTER = 15, 16, 17, 32
_VARIABLE, _DECORATE, _MEMBER_DECORATE = 59, 71, 72
_GL_COMPUTE, _PUSH_CONSTANT, _LOCAL_SIZE, _BINDING, _OFFSET = 5, 9, 17, 33, 35
_HOW = "compile with glslangValidator --target-env vulkan1.2"

# Those of a compute shader's capabilities that depend on a feature.
_FEATURE_OF_CAPABILITY = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    12: "shaderBufferInt64Atomics",
    22: "shaderInt16",
    39: "shaderInt8",
    4428: "workgroupMemoryExplicitLayout",
    4435: "storagePushConstant16",
    4441: "variablePointersStorageBuffer",
    4442: "variablePointers",
    4450: "storagePushConstant8",
    5345: "vulkanMemoryModel",
    6019: "shaderIntegerDotProduct",
    6022: "cooperativeMatrix",
    6033: "shaderBufferFloat32AtomicAdd",
    6034: "shaderBufferFloat64AtomicAdd",
}


class Requirements(NamedTuple):
    features: frozenset[str]
    group_shape: tuple[int, ...]
    push_bytes: int  # at least this many


def inspect(spirv: bytes) -> Requirements:
    """Raises ValueError unless this is a compute shader that takes only push constants."""
    operands = _operands_by_opcode(spirv)
    if any(each[1:2] == [_BINDING] for each in operands[_DECORATE]):
        raise ValueError(
            "the shader has descriptor bindings, and vkcopy binds none: "
            "take each array as a buffer_reference in the push constants"
        )
    entries = [each[2:] for each in operands[_ENTRY_POINT] if each[:1] == [_GL_COMPUTE]]
    if not any(np.array(name, np.uint32).tobytes().startswith(b"main\0") for name in entries):
        raise ValueError("the SPIR-V module has no compute entry point named 'main'")

    pointers = {each[0] for each in operands[_VARIABLE] if each[2:3] == [_PUSH_CONSTANT]}
    blocks = {each[-1] for each in operands[_TYPE_POINTER] if each[0] in pointers}
    members = [each[2:] for each in operands[_MEMBER_DECORATE] if each[0] in blocks]
    sizes = [each[2:] for each in operands[_EXECUTION_MODE] if each[1:2] == [_LOCAL_SIZE]]
    capabilities = {each[0] for each in operands[_CAPABILITY]}
    return Requirements(
        frozenset(
            name for number, name in _FEATURE_OF_CAPABILITY.items() if number in capabilities
        ),
        tuple(sizes[0]) if sizes else (1, 1, 1),
        max((each[-1] + 1 for each in members if each[:1] == [_OFFSET]), default=0),
    )


def _operands_by_opcode(spirv: bytes) -> dict[int, list[list[int]]]:
    words = np.frombuffer(spirv[: len(spirv) // 4 * 4], np.uint32).tolist()
    if len(spirv) % 4 or len(words) < 5 or words[0] != _MAGIC:
        raise ValueError(f"not a SPIR-V module; {_HOW}")
    if words[1] > _VERSION_1_5:
        raise ValueError(f"the module is newer than SPIR-V 1.5; {_HOW}")
    operands, position = defaultdict(list), 5
    while position < len(words) and (length := words[position] >> 16):
        if length > 1:
            operands[words[position] & 0xFFFF].append(words[position + 1 : position + length])
        position += length
    if position != len(words) or words[-1] != _FUNCTION_END:
        raise ValueError("the SPIR-V module is cut short or corrupt")
    return operands
