"""Compiles shaders/*.comp to SPIR-V in vkcopy/spirv, rebuilding only what changed."""

import re
import shutil
import subprocess
import sys
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

SOURCES = Path(__file__).parent / "shaders"
OUTPUT = Path(__file__).parent / "vkcopy" / "spirv"
COMPILER = "glslangValidator"
EXECUTION_MODE = 4 << 16 | 16  # the first word of an OpExecutionMode with one operand
FLOAT32_CONTROLS = (4461, 4462)  # SignedZeroInfNanPreserve and RoundingModeRTE

# Capabilities and float controls cannot be specialized, so each shader is built both ways.
DEVICE_VARIANTS = {"portable": [], "native": ["-DNATIVE_TYPES"]}
# Drivers inline all code before they drop what is dead, and that is most of a first use's time.
# So a shader that converts elements is built once for each amount of conversion code.
CONVERSION_VARIANTS = {
    "bits": [],
    "cast": ["-DWITH_CASTS"],
    "cast64": ["-DWITH_CASTS", "-DWITH_64_BITS"],
    "scale": ["-DWITH_CASTS", "-DWITH_SCALING"],
    "scale64": ["-DWITH_CASTS", "-DWITH_SCALING", "-DWITH_64_BITS"],
}


def inputs_of(source: Path) -> set[Path]:
    """The file and all that it includes. The compiler reports includes that are missing."""
    found = {source}
    pending = [source]
    while pending:
        names = re.findall(r'^\s*#include "(.+)"', pending.pop().read_text(), re.MULTILINE)
        included = {source.parent / name for name in names} - found
        found |= included
        pending += filter(Path.exists, included)
    return found


def variants_of(source: Path) -> dict[str, list[str]]:
    """The name and the compiler's flags of each module that comes from this source."""
    converts = source.with_name("convert.glsl") in inputs_of(source)
    conversions = CONVERSION_VARIANTS if converts else {"all": []}
    return {
        f"{source.stem}.{conversion}.{device}.spv": [*conversion_flags, *device_flags]
        for conversion, conversion_flags in conversions.items()
        for device, device_flags in DEVICE_VARIANTS.items()
    }


def is_current(target: Path, source: Path) -> bool:
    return target.exists() and all(
        path.exists() and path.stat().st_mtime_ns <= target.stat().st_mtime_ns
        for path in {*inputs_of(source), Path(__file__)}
    )


def compile_shader(source: Path, flags: list[str], target: Path) -> str:
    """Returns the compiler's errors, which name the file and line."""
    target.unlink(missing_ok=True)
    # -Os inlines and folds here what each user's driver would otherwise do at a first use.
    command = [COMPILER, "--quiet", "-Os", "--target-env", "vulkan1.2", *flags, "-o", str(target)]
    result = subprocess.run([*command, str(source)], capture_output=True, text=True)
    if result.returncode:
        return f"{source.name}:\n{result.stdout}{result.stderr}"
    target.write_bytes(with_float32_controls(target.read_bytes()))
    return ""


def with_float32_controls(spirv: bytes) -> bytes:
    """glslang lets a float16 execution mode replace the float32 one, so declare that again."""
    words, position = array("I", spirv), 5
    while position < len(words):
        instruction = words[position : position + (words[position] >> 16)]
        if instruction[0] == EXECUTION_MODE and instruction[2] in FLOAT32_CONTROLS:
            instruction[3] = 32
            if instruction.tobytes() not in words.tobytes():
                words[position:position] = instruction
        position += len(instruction)
    return words.tobytes()


def build(output: Path) -> None:
    jobs = [
        (source, flags, target)
        for source in sorted(SOURCES.glob("*.comp"))
        for name, flags in variants_of(source).items()
        if not is_current(target := output / name, source)
    ]
    if not jobs:
        return
    if not shutil.which(COMPILER):
        sys.exit(f"{COMPILER} not found. On Debian or Ubuntu: apt install glslang-tools")
    output.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda job: compile_shader(*job), jobs)
        errors = set(tqdm(results, total=len(jobs), desc="shaders", unit="module")) - {""}
    if errors:
        sys.exit("\n".join(sorted(errors)))


if __name__ == "__main__":
    build(OUTPUT)
