"""Adds the shaders and Kompute to the build. The metadata is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

sys.path.insert(0, str(Path(__file__).parent))

import build_shaders
from kompute.extension import EXTENSION, BuildKompute


class BuildWithShaders(build_py):
    def run(self) -> None:
        super().run()
        packaged = Path(self.build_lib, "vkcopy", "spirv")
        build_shaders.build(build_shaders.OUTPUT if self.editable_mode else packaged)


setup(ext_modules=[EXTENSION], cmdclass={"build_ext": BuildKompute, "build_py": BuildWithShaders})
