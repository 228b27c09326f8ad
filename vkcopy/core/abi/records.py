"""The means to declare a kernel's interface. Each declaration packs values and writes GLSL."""

import struct
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, get_type_hints

import numpy as np

JOB_BYTES = 128  # the push constants that every Vulkan device has
AXIS_BYTES = 16

# The types of a job's fields, with their `struct` codes and their types in GLSL.
Wide = Annotated[int, "Q", "uvec2"]
SignedWide = Annotated[int, "q", "uvec2"]
Uint = Annotated[int, "I", "uint"]
Int = Annotated[int, "i", "int"]
Quad = Annotated[bytes, "16s", "uvec4"]
# These two share words, so a shader reads one as `pushed_NAME()` and not as `pushed.NAME`.
Short = Annotated[int, "H", None]
Byte = Annotated[int, "B", None]


class BitFields:
    """Named parts of one word, lowest first. GLSL reads one as `PREFIX_NAME(word)`."""

    def __init__(self, prefix: str, **widths: int) -> None:
        self.prefix = prefix
        self.parts: dict[str, tuple[int, int]] = {}  # the shift and the mask of each
        shift = 0
        for name, width in widths.items():
            self.parts[name] = shift, (1 << width) - 1
            shift += width
        assert shift <= 32

    def pack(self, **values: int) -> int:
        word = 0
        for name, value in values.items():
            shift, mask = self.parts[name]
            if not 0 <= value <= mask:
                raise OverflowError(f"{self.prefix}_{name} cannot hold {value}")
            word |= value << shift
        return word

    def glsl(self) -> list[str]:
        # Macros, because a function's result cannot be a specialization constant.
        return [
            f"#define {self.prefix}_{name}(word) ((word) >> {shift} & {mask}u)"
            for name, (shift, mask) in self.parts.items()
        ]


class Record:
    """A row of a table, with the fields of a named tuple. They must need no padding between them.

    GLSL gets a struct of the same name, and `NAMEs(address).at[i]` to read one.
    """

    def __init__(self, row: type[tuple]) -> None:
        self.name = row.__name__
        hints = get_type_hints(row, include_extras=True)
        codes = {field: hint.__metadata__[0] for field, hint in hints.items()}
        self._members = [f"{hint.__metadata__[1]} {field};" for field, hint in hints.items()]
        self.pack = struct.Struct("<" + "".join(codes.values())).pack
        self.dtype = np.dtype(
            [(field, code.replace("16s", "V16")) for field, code in codes.items()]
        )
        for kind, offset, *_ in (self.dtype.fields or {}).values():
            assert offset % kind.itemsize == 0 == self.dtype.itemsize % 16

    def glsl(self) -> list[str]:
        return [
            f"struct {self.name} {{ {' '.join(self._members)} }};",
            "layout(buffer_reference, std430, buffer_reference_align = 16) "
            f"readonly buffer {self.name}s {{ {self.name} at[]; }};",
        ]


class Kernel:
    """The interface of shaders/NAME.comp.

    Its push constants are a `Job`: the address of each operand, the address of the dispatch's
    table, the fields of the named tuple `job`, and the first `axes` axes. The first operand is
    the one that it writes, and `listed` more follow the named ones, as an array of that name.
    `constants` names its own specialization constants, which follow the common ones. `variants`
    gives the macros of each module that is built from the source. Or `includes` gives each
    variant a file, which the source includes as "abi/NAME.variant.glsl".
    """

    def __init__(
        self,
        name: str,
        *,
        operands: Sequence[str],
        job: type[tuple],
        listed: int = 0,
        axes: int = 0,
        constants: Sequence[str] = (),
        variants: Mapping[str, Sequence[str]] | None = None,
        includes: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.operands = (*operands, *["listed"] * listed)
        self.axes = axes
        self.constants = tuple(constants)
        self.includes = includes or {}
        choices = {each: (f"VARIANT_{each}",) for each in self.includes}
        self.variants = variants or choices or {"all": ()}
        arrays = [f"listed[{listed}]"] if listed else []
        self._members = [f"uvec2 {each};" for each in (*operands, *arrays, "table")]
        self._readers: list[str] = []
        start = position = 8 * (len(self.operands) + 1)
        codes = "<"
        for field, hint in get_type_hints(job, include_extras=True).items():
            code, glsl_type = hint.__metadata__
            size = struct.calcsize(code)
            codes += f"{-position % size}x{code}"
            position += -position % size
            self._declare(field, glsl_type, position, size)
            position += size
        padding = -position % AXIS_BYTES if axes else 0
        if position + padding + axes * AXIS_BYTES > JOB_BYTES:
            raise OverflowError(f"the job of {name} takes more than {JOB_BYTES} bytes")
        rest = JOB_BYTES - position - padding
        self.axes_start = position + padding - start + 8  # in what follows the operands' addresses
        self._pack = struct.Struct(f"{codes}{padding}x{rest}s").pack
        # Packs the addresses, which start a job.
        self.bind = struct.Struct(f"<{len(self.operands)}Q").pack

    def __repr__(self) -> str:
        return self.name

    def parameters(self, job: tuple[Any, ...], axes: bytes = b"") -> bytes:
        """What follows the addresses. A field out of range raises; surplus axes are left out."""
        return self._pack(*job, axes)

    def _declare(self, field: str, glsl_type: str | None, position: int, size: int) -> None:
        if glsl_type:
            self._members.append(f"{glsl_type} {field};")
            return
        word, shift = divmod(position, 4)
        if not shift:
            self._members.append(f"uint word{word};")
        bits = f"bitfieldExtract(pushed.word{word}, {8 * shift}, {8 * size})"
        self._readers.append(f"uint pushed_{field}() {{ return {bits}; }}")

    def glsl(self, first_constant_id: int) -> list[str]:
        axes = [f"uvec4 axes[{self.axes}];"] if self.axes else []
        return [
            *specialization_constants(self.constants, first_constant_id),
            f"const uint PUSHED_AXES = {self.axes};",
            f"struct Job {{ {' '.join([*self._members, *axes])} }};",
            "layout(push_constant, std430) uniform Parameters { Job pushed; };",
            *self._readers,
            "uint opaque_zero() { return pushed.table.x & 1; } // a driver cannot see through it",
        ]

    def variant_glsl(self) -> str:
        """GLSL cannot include a file that a macro names, so this lists them all."""
        choices = self.includes.items()
        return "".join(f'#ifdef VARIANT_{v}\n#include "{file}"\n#endif\n' for v, file in choices)


def specialization_constants(names: Sequence[str], first_id: int) -> list[str]:
    # The default only has to keep the sizes of arrays above zero until the real value comes.
    return [
        f"layout(constant_id = {number}) const uint {name.upper()} = 4;"
        for number, name in enumerate(names, first_id)
    ]
