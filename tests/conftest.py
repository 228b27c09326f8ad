import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import MINIMUM_LIMITS, TINY_LIMITS, assert_valid, compile_library, run_python

import vkcopy as vk

_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=25, **_common)
settings.register_profile("long", max_examples=600, **_common)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--validate", action="store_true", help="run under the validation layer")
    parser.addoption("--thorough", action="store_true", help="in tests/drivers, leave nothing out")


def pytest_configure(config):
    if config.getoption("--validate"):
        os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
        os.environ["VK_LAYER_ENABLES"] = (
            "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
        )


@pytest.fixture(autouse=True)
def _no_validation_messages(capfd):
    yield
    vk.synchronize()
    assert_valid("".join(capfd.readouterr()))


@pytest.fixture(scope="session")
def vulkan_calls(tmp_path_factory):
    """Runs a program, and gives what tests/vulkan_spy.c saw after it printed "start"."""
    spy = os.environ.get("VKCOPY_TEST_SPY") or compile_library(
        "vulkan_spy.c", tmp_path_factory.mktemp("spy")
    )

    def calls(program, **env):
        env |= {"LD_PRELOAD": f"{spy} {env.get('LD_PRELOAD', '')}", "PYTHONUNBUFFERED": "1"}
        lines = run_python(program, **env).stdout.splitlines()
        return [line[4:] for line in lines[lines.index("start") :] if line.startswith("spy ")]

    return calls


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def device():
    return vk.default_device()


@pytest.fixture(scope="session")
def minimum_device():
    """Has only what Vulkan promises, and takes the paths of a discrete GPU."""
    with vk.Device(**MINIMUM_LIMITS) as opened:
        yield opened


@pytest.fixture(scope="session")
def tiny_device():
    """Cuts small jobs as a real device cuts gigabytes."""
    with vk.Device(**TINY_LIMITS) as opened:
        yield opened


@pytest.fixture(params=["device", "tiny_device"])
def any_device(request, monkeypatch):
    """Each of the two, also as the default for operations between host arrays."""
    chosen = request.getfixturevalue(request.param)
    monkeypatch.setitem(vk.device._by_name, None, chosen)
    return chosen
