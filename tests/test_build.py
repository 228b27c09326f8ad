"""The shader build, the package, and the validation layer itself."""

import os
import re
import shutil
import struct
import sys

import pytest
from support import ROOT, run, run_python

import vkcopy
from vkcopy.core.abi.common import TYPE
from vkcopy.core.abi.copies import CONTIGUOUS, ContiguousJob
from vkcopy.runtime import shaders
from vkcopy.runtime.capabilities import ieee_controls

SPIRV = sorted((ROOT / vkcopy.__path__[0] / "spirv").glob("*.spv"))


def test_every_module_is_valid_with_its_float_controls(tmp_path):
    assert SPIRV
    for module in SPIRV:
        controls = ieee_controls(32) + ieee_controls(16) * ("native" in module.name)
        (tmp_path / "loaded.spv").write_bytes(shaders.load(module.stem, controls))
        run("spirv-val", "--target-env", "vulkan1.2", tmp_path / "loaded.spv")
        text = run("spirv-dis", tmp_path / "loaded.spv").stdout
        assert text.count("RoundingModeRTE 32") == text.count("SignedZeroInfNanPreserve 32") == 1
        assert ("DenormPreserve 16" in text) == ("native" in module.name)
        if "words" in module.name:
            assert not re.search(r"OpCapability .*(8|16)", text)


def test_a_field_out_of_range_raises():
    with pytest.raises(OverflowError, match="type_size cannot hold 292"):
        TYPE.pack(size=292)
    with pytest.raises(struct.error):
        CONTIGUOUS.parameters(ContiguousJob(1 << 31, 0))


@pytest.fixture
def project(tmp_path):
    """The build script, with two kernels in place of ours."""
    shutil.copy(ROOT / "build_shaders.py", tmp_path / "script.py")
    (tmp_path / "build_shaders.py").write_text(
        "import script\n"
        "from vkcopy.core.abi.copies import ContiguousJob, Kernel\n"
        "kernels = [Kernel(name, operands=['dst'], job=ContiguousJob) for name in 'ab']\n"
        "script.headers = lambda: [(kernel, '') for kernel in kernels]\n"
        "script.build(script.ROOT / 'spirv')\n"
    )
    (tmp_path / "shaders").mkdir()
    header = "#version 460\n#extension GL_GOOGLE_include_directive : require\n"
    for name, text in {
        "a.comp": header + '#include "outer.glsl"\nvoid main() {}\n',
        "b.comp": header + "void main() {}\n",
        "outer.glsl": '#include "inner.glsl"\n',
        "inner.glsl": "\n",
    }.items():
        (tmp_path / "shaders" / name).write_text(text)
    return tmp_path


def build(project, **options):
    return run(sys.executable, "build_shaders.py", cwd=project, **options)


def test_only_what_changed_is_rebuilt(project):
    def times():
        build(project)
        return {path.name: path.stat().st_mtime_ns for path in project.glob("spirv/*")}

    first = times()
    assert times() == first
    (project / "shaders/inner.glsl").write_text("// changed\n")
    assert {name[0] for name, time in times().items() if time != first[name]} == {"a"}


def test_an_error_names_its_file_and_line(project):
    (project / "shaders/inner.glsl").write_text("\n\nnonsense here;\n")
    for _ in range(2):
        result = build(project, check=False)
        assert result.returncode and "inner.glsl:3" in result.stderr


def test_a_missing_compiler_names_its_package(project):
    result = build(project, check=False, PATH="")
    assert result.returncode and "apt install glslang-tools" in result.stderr


def test_a_missing_build_tool_names_its_package():
    program = "from kompute.extension import require_tools; require_tools('g++', [])"
    assert (
        "apt install g++ patch" in run(sys.executable, "-c", program, check=False, PATH="").stderr
    )


@pytest.mark.slow
def test_the_manylinux_wheel_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    built = shutil.ignore_patterns(".*", "*.so", "spirv", "build", "dist", "*.egg-info")
    shutil.copytree(ROOT, source, ignore=built)
    tools = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    run(source / "scripts/wheel", PATH=tools, PYTHONPATH="")
    (wheel,) = source.glob("dist/*manylinux*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    shutil.rmtree(source)

    assert (site / "vkcopy/py.typed").exists()
    assert (site / "vkcopy/runtime/KOMPUTE_LICENSE").exists()
    assert not list(site.rglob("libvulkan*"))
    assert {each.name for each in site.glob("vkcopy/spirv/*")} == {each.name for each in SPIRV}
    elsewhere = {"cwd": tmp_path, "PYTHONPATH": str(site)}
    run_python(f"assert vk.__file__.startswith({str(site)!r})", **elsewhere)
    run(sys.executable, "-m", "vkcopy", "check", "--only", "layouts float32", **elsewhere)


def test_the_validation_layer_is_on_exactly_when_asked(pytestconfig):
    program = "with vk.Device() as device: device._context.programs.compile(SPIRV, (1 << 20,), 128)"
    spirv = f"SPIRV = open({os.fspath(SPIRV[0])!r}, 'rb').read()\n"
    assert ("VUID-" in run_python(spirv + program, check=False).stdout) == pytestconfig.getoption(
        "--validate"
    )
