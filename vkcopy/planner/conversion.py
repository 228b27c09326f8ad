"""What happens to each element, and the pipeline that does it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from vkcopy.core import dtypes
from vkcopy.core.abi.common import FLOAT32, FLOAT64, Constants, Scaling
from vkcopy.core.abi.records import Kernel
from vkcopy.planner.plan import Pipeline
from vkcopy.planner.tuning import Tuning


class Effects(NamedTuple):
    """What a copy does beyond its cast."""

    scaling: Scaling = Scaling.UNSCALED
    work_type: np.dtype = dtypes.FLOAT32  # that of the scale and the bias
    saturate: bool = False
    nearest: bool = False

    @property
    def scaled_in(self) -> np.dtype | None:
        return self.work_type if self.scaling else None


NO_EFFECTS = Effects()


class Conversion(NamedTuple):
    """Effects between two types, in the shaders' codes and without what would change nothing."""

    dst_size: int
    src_size: int
    moves_bits: bool
    widest_pack: int  # the elements that fit 16 bytes on both sides
    dst_type: int
    src_type: int
    scaling: Scaling = Scaling.UNSCALED
    work_type: int = FLOAT32
    saturate: bool = False
    nearest: bool = False

    @property
    def least_traffic(self) -> int:
        """Scaling may take the exact path for every element, and a submit must allow for that."""
        return 16 if self.scaling else 0

    @property
    def lookup_words(self) -> int:
        """The shared memory that shaders/common/convert.glsl may take."""
        return 256 if self.src_size == 1 and not self.moves_bits else 0


def moving_bits(size: int) -> Conversion:
    return Conversion(size, size, True, 16 // size, size, size)


@cache
def conversion_of(dst: np.dtype, src: np.dtype, effects: Effects = NO_EFFECTS) -> Conversion:
    scaling, work, saturate, nearest = effects
    result = work if scaling else src
    nearest = nearest and dtypes.is_float(result) and dtypes.is_integer(dst)
    if dtypes.is_integer(dst):  # floats always clamp to integers
        may_wrap = dtypes.is_integer(result) and (scaling or not np.can_cast(src, dst))
        saturate = saturate and bool(may_wrap)
    else:
        saturate = saturate and dtypes.is_float(dst)
    if dst == src and not scaling and not saturate:
        return moving_bits(dst.itemsize)
    sizes, codes = (dst.itemsize, src.itemsize), [dtypes.CODES[each] for each in (dst, src, work)]
    return Conversion(
        *sizes, False, 16 // max(sizes), codes[0], codes[1], scaling, codes[2], saturate, nearest
    )


def pipeline_for(
    tuning: Tuning,
    kernel: Kernel,
    conversion: Conversion,
    pack: int = 1,
    unroll: int = 1,
    *own: int,
    variant: str = "",
    group_size: int = 0,
) -> Pipeline:
    """`own` are the kernel's own constants. The variant and group size default to the usual."""
    variant = variant or _variant(tuning, kernel, conversion)
    return _pipeline(
        kernel, variant, group_size or tuning.group_size, pack, unroll, conversion, own
    )


@cache
def _pipeline(
    kernel: Kernel,
    variant: str,
    group_size: int,
    pack: int,
    unroll: int,
    conversion: Conversion,
    own: tuple[int, ...],
) -> Pipeline:
    named = conversion._asdict() | {"group_size": group_size, "pack": pack, "unroll": unroll}
    common = Constants(*[int(named[field]) for field in Constants._fields])
    return Pipeline(kernel, variant, common, own)


def _variant(tuning: Tuning, kernel: Kernel, conversion: Conversion) -> str:
    """The build of the shader with the least conversion code that still serves."""
    if "all" in kernel.variants:
        return "all"
    if conversion.moves_bits:
        return "bits"
    wide = 8 in (conversion.dst_size, conversion.src_size)
    if not conversion.scaling:
        return "cast64" if wide else "cast"
    if conversion.work_type == FLOAT64 and tuning.limits.doubles:
        return "double"
    return "scale64" if wide or dtypes.size_of_code(conversion.work_type) == 8 else "scale"
