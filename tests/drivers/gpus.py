"""The environment in which a process meets each of the other drivers, and no other device."""

import sysconfig

from support import ROOT, run

UNPACKED = ROOT / "build/drivers/usr"
LIBRARIES = UNPACKED / "lib" / sysconfig.get_config_var("MULTIARCH")
MANIFESTS = UNPACKED / "share/vulkan/icd.d"


def unpack():
    run(ROOT / "tests/drivers/setup")


def _only(manifest):
    return {"VK_DRIVER_FILES": str(manifest), "VKCOPY_DEVICE": "", "NODEVICE_SELECT": "1"}


def _mesa(driver, **more):
    libraries = {"LD_LIBRARY_PATH": str(LIBRARIES), "MESA_SHADER_CACHE_DISABLE": "true"}
    return _only(MANIFESTS / f"{driver}_icd.json") | libraries | more


SWIFTSHADER = _only(UNPACKED / "lib/chromium/vk_swiftshader_icd.json")


def absent_gpus(i915):
    """Mesa's drivers open these over a kernel driver that runs nothing. `i915` is i915.c, built."""
    amd = _mesa("radeon", LD_PRELOAD=str(LIBRARIES / "libamdgpu_noop_drm_shim.so"))
    intel = _mesa("intel", LD_PRELOAD=str(i915))
    return {
        "Radeon RX 6800": amd | {"AMDGPU_GPU_ID": "navi21"},
        "Renoir": amd | {"AMDGPU_GPU_ID": "renoir"},
        "Arc A770": intel | {"INTEL_PCI_ID": "56a0", "INTEL_LOCAL_MEMORY": "1"},
        "Meteor Lake": intel | {"INTEL_PCI_ID": "7d55"},
    }
