"""ggml's block formats, and the codes that describe them to shaders/formats.glsl."""

from typing import NamedTuple


class BlockFormat(NamedTuple):
    name: str
    ggml_type: int
    length: int
    nbytes: int
    encodable: bool


FORMATS = [
    BlockFormat("q4_0", 2, 32, 18, True),
    BlockFormat("q4_1", 3, 32, 20, True),
    BlockFormat("q5_0", 6, 32, 22, True),
    BlockFormat("q5_1", 7, 32, 24, True),
    BlockFormat("q8_0", 8, 32, 34, True),
    BlockFormat("iq4_nl", 20, 32, 18, True),
    BlockFormat("mxfp4", 39, 32, 17, True),
    BlockFormat("q2_K", 10, 256, 84, False),
    BlockFormat("q3_K", 11, 256, 110, False),
    BlockFormat("q4_K", 12, 256, 144, False),
    BlockFormat("q5_K", 13, 256, 176, False),
    BlockFormat("q6_K", 14, 256, 210, False),
    BlockFormat("iq4_xs", 23, 256, 136, False),
]


def block_format(qtype: object, *, to_encode: bool = False) -> BlockFormat:
    """Finds a format by its name in either case, or by a `gguf.GGMLQuantizationType`."""
    name = str(getattr(qtype, "name", qtype))
    known = {each.name: each for each in FORMATS if each.encodable or not to_encode}
    for each in known.values():
        if each.name.lower() == name.lower():
            return each
    action = "quantize to" if to_encode else "dequantize from"
    raise ValueError(f"cannot {action} {name!r}; the known formats are {', '.join(known)}")
