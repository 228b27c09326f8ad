"""The table of ggml's block formats. A format is a row here and its family's shader file."""

from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np


class Importance(Enum):
    """What an encoder makes of an importance matrix."""

    IGNORED = auto()
    BY_BLOCK = auto()  # it weighs a search that runs in any case
    BY_ROW = auto()  # it starts a search, which also needs the mean square of the whole row


class BlockFormat(NamedTuple):
    name: str
    ggml_type: int
    length: int  # elements in a block
    nbytes: int
    family: str  # its code is in shaders/formats/FAMILY.glsl
    sub_length: int = 0  # the elements that one invocation encodes: 16, 32, or 0 for no encoder
    importance: Importance = Importance.IGNORED
    codebook_scale: int = 0  # if it has a codebook, what the shader wants that multiplied by

    @property
    def encodable(self) -> bool:
        return bool(self.sub_length)

    def __hash__(self) -> int:
        return self.ggml_type  # formats are in the keys of caches, and an Enum hashes slowly


FORMATS = [
    BlockFormat("q4_0", 2, 32, 18, "q4_q5", 32, Importance.BY_ROW),
    BlockFormat("q4_1", 3, 32, 20, "q4_q5", 32, Importance.BY_ROW),
    BlockFormat("q5_0", 6, 32, 22, "q4_q5", 32, Importance.BY_ROW),
    BlockFormat("q5_1", 7, 32, 24, "q4_q5", 32, Importance.BY_ROW),
    BlockFormat("q8_0", 8, 32, 34, "q8_0", 32),
    BlockFormat("q2_K", 10, 256, 84, "q2_k", 16, Importance.BY_BLOCK),
    BlockFormat("q3_K", 11, 256, 110, "q3_k", 16, Importance.BY_BLOCK),
    BlockFormat("q4_K", 12, 256, 144, "q4_q5_k", 32, Importance.BY_BLOCK),
    BlockFormat("q5_K", 13, 256, 176, "q4_q5_k", 32, Importance.BY_BLOCK),
    BlockFormat("q6_K", 14, 256, 210, "q6_k", 16, Importance.BY_BLOCK),
    BlockFormat("iq4_nl", 20, 32, 18, "iq4", 32, Importance.BY_BLOCK),
    BlockFormat("iq4_xs", 23, 256, 136, "iq4", 32, Importance.BY_BLOCK),
    BlockFormat("tq1_0", 34, 256, 54, "ternary", 16),
    BlockFormat("tq2_0", 35, 256, 66, "ternary", 16),
    BlockFormat("mxfp4", 39, 32, 17, "fp4", 32),
    BlockFormat("nvfp4", 40, 64, 36, "fp4", 16),
    BlockFormat("iq1_s", 19, 256, 50, "iq1", codebook_scale=8),
    BlockFormat("iq1_m", 29, 256, 56, "iq1", codebook_scale=8),
    BlockFormat("iq2_xxs", 16, 256, 66, "iq2", codebook_scale=1),
    BlockFormat("iq2_xs", 17, 256, 74, "iq2", codebook_scale=1),
    BlockFormat("iq2_s", 22, 256, 82, "iq2", codebook_scale=1),
    BlockFormat("iq3_xxs", 18, 256, 98, "iq3", codebook_scale=1),
    BlockFormat("iq3_s", 21, 256, 110, "iq3", codebook_scale=1),
]
# The tensor types of a GGUF that are plain floats, and need no kernel of their own.
PLAIN_TYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
# The kernels read and write these. Other float types pass through float32.
DIRECT_TYPES = ("float32", "float16", "bfloat16")
CODEBOOK_ZERO = 128

_BY_NAME = {each.name.lower(): each for each in FORMATS}


def name_of(qtype: object) -> str:
    """In lower case, from a name in either case or a `gguf.GGMLQuantizationType`."""
    return str(getattr(qtype, "name", qtype)).lower()


def block_format(qtype: object, *, to_encode: bool = False) -> BlockFormat:
    name = name_of(qtype)
    form = _BY_NAME.get(name)
    if form and (form.encodable or not to_encode):
        return form
    usable = [each.name for each in FORMATS if each.encodable or not to_encode]
    known = ", ".join([*PLAIN_TYPES, *usable])
    if form:
        raise ValueError(f"{form.name} only decodes; the formats that encode are {known}")
    action = "quantize to" if to_encode else "dequantize from"
    raise ValueError(f"cannot {action} {name!r}; the known formats are {known}")


@cache
def codebook(form: BlockFormat) -> bytes:
    """The format's entries from `gguf`, a byte an element. Most formats have none."""
    if not form.codebook_scale:
        return b""
    import gguf  # slow, so only now

    codec = getattr(gguf.quants, form.name.upper())
    codec.init_grid()
    return (codec.grid * form.codebook_scale + CODEBOOK_ZERO).astype(np.uint8).tobytes()
