"""Builds Kompute's pinned source archive, with our patches and sources, as `vkcopy.runtime.kp`."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from pybind11.setup_helpers import Pybind11Extension
from setuptools.command.build_ext import build_ext

HERE = Path(__file__).parent
WINDOWS = sys.platform == "win32"
# LunarG's SDK sets this. It is how Windows and macOS get Vulkan's headers and loader.
SDK = [Path(os.environ["VULKAN_SDK"])] if "VULKAN_SDK" in os.environ else []
HEADER_PACKAGES = {"vulkan/vulkan.h": "libvulkan-dev", "fmt/core.h": "libfmt-dev"}
# The parts of Kompute that we use, and what those link to.
KOMPUTE_SOURCES = ("Algorithm", "Manager", "Sequence", "Tensor")

EXTENSION = Pybind11Extension(
    "vkcopy.runtime.kp",
    sources=[],
    cxx_std=17,
    include_dirs=[str(sdk / "include") for sdk in SDK],
    library_dirs=[str(sdk / "lib") for sdk in SDK],
    libraries=["vulkan-1" if WINDOWS else "vulkan"],
    extra_compile_args=["/utf-8"] if WINDOWS else ["-O2", "-Wno-deprecated-declarations"],
    define_macros=[
        ("FMT_HEADER_ONLY", "1"),
        ("KOMPUTE_DISABLE_VK_DEBUG_LAYERS", "1"),
        ("KOMPUTE_OPT_LOG_LEVEL_DISABLED", "1"),
    ],
)


class BuildKompute(build_ext):
    def build_extension(self, ext: Pybind11Extension) -> None:
        if sys.platform == "linux":
            require_tools(self.compiler.compiler_cxx[0], ext.include_dirs)
        source = patched_source(Path(self.build_temp) / "kompute")
        ext.sources = [str(single_unit(source))]
        ext.include_dirs += [str(source / "src/include"), str(HERE.resolve() / "src")]
        super().build_extension(ext)
        package = Path(self.get_ext_fullpath(ext.name)).parent
        shutil.copy(source / "LICENSE", package / "KOMPUTE_LICENSE")


def require_tools(compiler: str, include_dirs: list[str]) -> None:
    programs = {compiler: "g++", "patch": "patch"}
    missing = {name: package for name, package in programs.items() if not shutil.which(name)}
    if compiler not in missing:
        for header, package in HEADER_PACKAGES.items():
            probe = [compiler, *[f"-I{each}" for each in include_dirs], "-E", "-x", "c++", "-"]
            include = f"#include <{header}>\n".encode()
            if subprocess.run(probe, input=include, capture_output=True).returncode:
                missing[header] = package
    if missing:
        sys.exit(
            f"Building Kompute needs {', '.join(missing)}. "
            f"On Debian or Ubuntu: apt install {' '.join(missing.values())}"
        )


def patched_source(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--require-hashes"]
    subprocess.run([*download, "-r", HERE / "requirements.txt", "-d", folder], check=True)
    (archive,) = folder.glob("*.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(folder)  # its hash is pinned, so its paths are known
    source = folder / archive.name.removesuffix(".tar.gz")
    for patch in sorted((HERE / "patches").resolve().glob("*.patch")):
        subprocess.run(["patch", "-p1", "--fuzz=0", "-i", patch], cwd=source, check=True)
    return source


def single_unit(source: Path) -> Path:
    """One file that includes the rest, so that vulkan.hpp is parsed once."""
    parts = [*[f"src/{name}.cpp" for name in KOMPUTE_SOURCES], "module.cpp"]
    unit = source / "kompute.cpp"
    unit.write_text("".join(f'#include "{part}"\n' for part in parts))
    return unit
