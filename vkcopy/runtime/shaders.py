"""Loads our SPIR-V modules, and declares in each the float controls that the device has.

glslang keeps only one float width for each control, and a module for each set of controls would
multiply the build. So the build declares none, and they go in here.
"""

from array import array
from functools import cache
from pathlib import Path

from vkcopy.errors import DeviceError

FOLDER = Path(__file__).parent.parent / "spirv"

_HEADER_WORDS = 5
_ENTRY_POINT, _EXECUTION_MODE, _CAPABILITY = 15, 16, 17
# For each control, by its name in Vulkan's properties: SPIR-V's capability and execution mode.
_CONTROLS = {
    "shaderDenormPreserveFloat": (4464, 4459),
    "shaderSignedZeroInfNanPreserveFloat": (4466, 4461),
    "shaderRoundingModeRTEFloat": (4467, 4462),
}


@cache
def load(name: str, float_controls: tuple[str, ...]) -> bytes:
    """`float_controls` are names such as "shaderRoundingModeRTEFloat32"."""
    path = FOLDER / f"{name}.spv"
    if not path.exists():
        raise DeviceError(f"{path} is missing; run python build_shaders.py")
    words, position = array("I", path.read_bytes()), _HEADER_WORDS
    while words[position] & 0xFFFF != _ENTRY_POINT:
        position += words[position] >> 16
    function, position = words[position + 2], position + (words[position] >> 16)
    for control in float_controls:
        mode, width = _CONTROLS[control[:-2]][1], int(control[-2:])
        words[position:position] = array("I", [4 << 16 | _EXECUTION_MODE, function, mode, width])
    for capability in {_CONTROLS[control[:-2]][0] for control in float_controls}:
        words[_HEADER_WORDS:_HEADER_WORDS] = array("I", [2 << 16 | _CAPABILITY, capability])
    return words.tobytes()
