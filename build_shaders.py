"""Compiles shaders/*.comp to SPIR-V in vkcopy/spirv, rebuilding only what changed."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from vkcopy.core.abi.common import DEVICE_CLASSES
from vkcopy.core.abi.glsl import headers

ROOT = Path(__file__).parent
SOURCES = ROOT / "shaders"
GENERATED = ROOT / "build" / "shaders"
OUTPUT = ROOT / "vkcopy" / "spirv"
COMPILER = "glslangValidator"


class Module(NamedTuple):
    source: Path
    macros: tuple[str, ...]
    target: Path


def modules(output: Path) -> Iterator[Module]:
    """Writes each kernel's generated header, and lists all that is built from the kernel."""
    (GENERATED / "abi").mkdir(parents=True, exist_ok=True)
    for kernel, text in headers():
        text += f"// Variants: {dict(kernel.variants)}\n"  # so that a change to them rebuilds
        for suffix, contents in {"glsl": text, "variant.glsl": kernel.variant_glsl()}.items():
            header = GENERATED / "abi" / f"{kernel.name}.{suffix}"
            if not header.exists() or header.read_text() != contents:
                header.write_text(contents)
        for variant, macros in kernel.variants.items():
            for device, more in DEVICE_CLASSES.items():
                target = output / f"{kernel.name}.{variant}.{device}.spv"
                yield Module(SOURCES / f"{kernel.name}.comp", (*macros, *more), target)


def inputs_of(source: Path) -> set[Path]:
    """The file and all that it includes. The compiler reports includes that are missing."""
    found = {source}
    pending = [source]
    while pending:
        names = re.findall(r'^\s*#include "(.+)"', pending.pop().read_text(), re.MULTILINE)
        included = {(GENERATED if n.startswith("abi/") else SOURCES) / n for n in names} - found
        found |= included
        pending += filter(Path.exists, included)
    return found


def is_current(module: Module) -> bool:
    return module.target.exists() and all(
        path.exists() and path.stat().st_mtime_ns <= module.target.stat().st_mtime_ns
        for path in {*inputs_of(module.source), Path(__file__)}
    )


def compile_module(module: Module) -> str:
    """Returns the compiler's errors, which name the file and line."""
    module.target.unlink(missing_ok=True)
    # -Os inlines and folds here what each user's driver would otherwise do at a first use.
    command = [COMPILER, "--quiet", "-Os", "--target-env", "vulkan1.2"]
    command += [f"-I{SOURCES}", f"-I{GENERATED}", *[f"-D{macro}" for macro in module.macros]]
    command += ["-o", str(module.target), str(module.source)]
    result = subprocess.run(command, capture_output=True, text=True)
    return f"{module.source.name}:\n{result.stdout}{result.stderr}" if result.returncode else ""


def build(output: Path) -> None:
    wanted = list(modules(output))
    for stale in set(output.glob("*.spv")) - {module.target for module in wanted}:
        stale.unlink()
    jobs = [module for module in wanted if not is_current(module)]
    if not jobs:
        return
    if not shutil.which(COMPILER):
        sys.exit(f"{COMPILER} not found. On Debian or Ubuntu: apt install glslang-tools")
    output.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(compile_module, jobs)
        errors = set(tqdm(results, "shaders", len(jobs), unit="module", disable=None)) - {""}
    if errors:
        sys.exit("\n".join(sorted(errors)))


if __name__ == "__main__":
    build(OUTPUT)
