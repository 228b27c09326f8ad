"""The conformance cases for block formats, with their inputs and their right answers.

`gguf` decodes every format, but encodes only those that need no search. For the others there is a
fixed input, and the checksum of what ggml's C makes of it. The tests recompute those checksums.
"""

import hashlib
import zlib
from collections.abc import Callable
from functools import cache, partial

import gguf
import ml_dtypes
import numpy as np

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.samples import Rng
from vkcopy.check.twins import Twin
from vkcopy.core import dtypes
from vkcopy.core.formats import DIRECT_TYPES, FORMATS, BlockFormat, Importance

# By format, and whether with importance: the CRC-32 of ggml's blocks for `fixed_input`.
CHECKSUMS = {
    ("q4_0", True): 0x63FAC12A,
    ("q4_1", True): 0x8DA3415E,
    ("q5_0", True): 0x0B6768BD,
    ("q5_1", True): 0xC9679753,
    ("q2_K", False): 0x06E97AA3,
    ("q2_K", True): 0x7DE300DD,
    ("q3_K", False): 0xEBC99628,
    ("q3_K", True): 0xFC63F1C4,
    ("q4_K", False): 0x1CBE521F,
    ("q4_K", True): 0x6D9E13BF,
    ("q5_K", False): 0xC2CDA061,
    ("q5_K", True): 0xFB397A28,
    ("q6_K", False): 0x7C5C164D,
    ("q6_K", True): 0x1D2ACA0D,
    ("iq4_nl", False): 0x6B43E1A3,
    ("iq4_nl", True): 0xA97FE586,
    ("iq4_xs", False): 0xF438B6AB,
    ("iq4_xs", True): 0xC3732B80,
    ("nvfp4", False): 0x8399442C,
}


def dequantized(blocks: np.ndarray, form: BlockFormat) -> np.ndarray:
    with np.errstate(all="ignore"):
        return gguf.quants.dequantize(blocks, gguf.GGMLQuantizationType(form.ggml_type))


def without_free_bits(blocks: np.ndarray, form: BlockFormat) -> np.ndarray:
    """The sign of a zero minimum is the one bit that an encoder may choose."""
    rows = blocks.reshape(-1, form.nbytes).copy()
    if form.name in ("q4_1", "q5_1"):
        rows[(rows[:, 2] == 0) & (rows[:, 3] == 0x80), 3] = 0
    return rows.reshape(blocks.shape)


def block_values(rng: Rng, blocks: int, length: int) -> np.ndarray:
    """Rows of `length` float32 values, `blocks` of each kind, within the range of float16."""
    shape = (blocks, length)
    normal = rng.standard_normal(shape, np.float32)
    sizes = np.exp2(rng.uniform(-30, 12, (blocks, 1))).astype(np.float32)
    powers = np.exp2(rng.integers(-98, 15, (blocks, 1))).astype(np.float32)
    below_power = (powers.view(np.int32) - rng.integers(0, 50, powers.shape, np.int32)).view("f4")
    tiny = rng.uniform(-1, 1, shape) * np.exp2(rng.uniform(-150, -99, shape))
    tiny[:, 7] = 1.1e-30
    halves = rng.integers(-254, 255, shape) / 2
    halves[:, 3] = -127
    kinds: list[np.ndarray] = [
        normal,
        normal * sizes,
        normal.astype(np.float16),
        (normal * sizes).astype(ml_dtypes.bfloat16),
        rng.integers(-16, 17, shape) / 2,
        rng.integers(0, 31, shape) / 2,
        halves,
        np.where(halves == -127, halves, np.nextafter(halves.astype("f4"), normal * 1000)),
        np.broadcast_to(normal[:, :1], shape),
        np.zeros(shape),
        abs(normal) + 100,
        np.clip(normal, -1, 1) * below_power,
        tiny,
    ]
    return np.concatenate([each.astype(np.float32) for each in kinds])


@cache
def fixed_input() -> tuple[np.ndarray, np.ndarray]:
    """Values that all three direct types hold exactly, and an importance for each column.

    The noise is a hash's, because NumPy may change what its generators give.
    """
    shape = (5, 64, 768)
    noise = np.frombuffer(hashlib.shake_128(b"blocks").digest(int(np.prod(shape))), np.uint8)
    first, second, third, fourth, fifth = noise.reshape(shape).astype(np.int32)
    bell = first - second
    by_sixteen, by_block = (np.repeat(third[:, ::n], n, axis=1) for n in (16, 256))
    kinds = [
        np.ldexp(bell, by_block % 28 - 24),
        np.ldexp(bell, by_sixteen % 28 - 24),
        np.ldexp(bell, -14 + np.bitwise_count(fourth).astype(np.int32)),  # heavy tails
        np.ldexp(first // 2 + 128, by_block % 28 - 24),  # all positive
        np.ldexp(by_sixteen - 128, -9),  # constant
        np.ldexp(np.where(fourth < 12, bell, 0), -9),  # mostly zero
        np.ldexp(bell // 64, -24),  # float16's subnormals
    ]
    importance = np.ldexp(np.where(fifth[0] < 16, 0, fifth[1]), fifth[2] % 12 - 20)
    return np.concatenate(kinds).astype(np.float32), importance.astype(np.float32)


def _encoded(
    device: vk.Device,
    rng: Rng,
    values: np.ndarray,
    form: BlockFormat,
    rough: bool,
    importance: np.ndarray | None = None,
) -> np.ndarray:
    """Also checks the bytes around the result."""
    shape = (len(values), values.shape[1] // form.length * form.nbytes)
    src = Twin(device, rng, values.shape, values.dtype, rough=rough).fill(values)
    dst = Twin(device, rng, shape, dtypes.UINT8, rough=rough)
    vk.quantize(src.device, form.name, importance=importance, out=dst.device)
    dst.host[...] = dst.device.numpy()
    dst.verify()
    return without_free_bits(dst.host, form)


def encodes_as_gguf(device: vk.Device, rng: Rng, form: BlockFormat, dtype: np.dtype) -> None:
    values = block_values(rng, 3 * (10_700 // form.length), form.length).astype(dtype)
    values[abs(values.astype(np.float32)).max(axis=1) < 1e-30] = 0
    values = values.reshape(-1, 3 * form.length)
    with np.errstate(all="ignore"):
        kind = gguf.GGMLQuantizationType(form.ggml_type)
        expected = without_free_bits(gguf.quants.quantize(values.astype(np.float32), kind), form)
    for rough in (False, True):
        oracle.require_same(_encoded(device, rng, values, form, rough), expected)


def encodes_as_ggml(
    device: vk.Device, rng: Rng, form: BlockFormat, dtype: np.dtype, weighted: bool = False
) -> None:
    values, importance = fixed_input()
    for rough in (False, True):
        weights = importance if weighted else None
        blocks = _encoded(device, rng, values.astype(dtype), form, rough, weights)
        actual, expected = zlib.crc32(blocks.tobytes()), CHECKSUMS[form.name, weighted]
        if actual != expected:
            raise oracle.Mismatch(f"the blocks' checksum is {actual:#x}, not ggml's {expected:#x}")


def decodes(device: vk.Device, rng: Rng, form: BlockFormat, dtype: np.dtype) -> None:
    rows, width = 40_000 // form.length, 3 * form.nbytes
    for margin in range(4):
        src = Twin(device, rng, (rows, width + margin), dtypes.UINT8)
        dst = Twin(device, rng, (rows, 3 * form.length), dtype, rough=margin == 3)
        vk.dequantize(src.device[:, margin:], form.name, out=dst.device)
        dst.host[...] = oracle.cast(dequantized(src.host[:, margin:].copy(), form), dtype)
        dst.verify(any_nan=True)


def block_cases() -> dict[str, Callable[[vk.Device, Rng], None]]:
    cases: dict[str, Callable[[vk.Device, Rng], None]] = {}
    for form in FORMATS:
        encodes = encodes_as_ggml if (form.name, False) in CHECKSUMS else encodes_as_gguf
        for dtype in map(dtypes.element_type, DIRECT_TYPES):
            cases[f"dequantize {form.name} {dtype}"] = partial(decodes, form=form, dtype=dtype)
            if form.encodable:
                cases[f"quantize {form.name} {dtype}"] = partial(encodes, form=form, dtype=dtype)
        if form.importance is not Importance.IGNORED:
            cases[f"quantize {form.name} with importance float16"] = partial(
                encodes_as_ggml, form=form, dtype=np.dtype(np.float16), weighted=True
            )
    return cases
