"""The end of `python -m vkcopy check`. Its figures are not judged here."""

import re
import sys

import pytest

import vkcopy as vk
from vkcopy import __main__ as command
from vkcopy.check import cases, oracle, speed


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    for name, value in {"CPU_BYTES": 1 << 20, "GPU_BYTES": 1 << 20, "WARM_UP_SECONDS": 0}.items():
        monkeypatch.setattr(speed, name, value)


def test_check_ends_with_shares_of_a_plain_copy(monkeypatch, capfd):
    monkeypatch.setattr(cases, "CASES", {"reshape": cases.CASES["reshape"]})
    monkeypatch.setattr(sys, "argv", ["vkcopy", "check"])
    assert command.main() == 0
    bits, shares = capfd.readouterr().out.split("A plain copy")
    assert "1 of 1 cases match" in bits
    families = set(re.findall(r"^  (\w+).* \d+%$", shares, re.MULTILINE))
    assert families >= {"cast", "slice", "transpose", "gather", "join", "quantize", "dequantize"}


def test_a_wrong_result_gets_no_figure(device, monkeypatch):
    monkeypatch.setattr(vk, "take", lambda a, *_: a)
    with pytest.raises(oracle.Mismatch, match="gather"):
        speed.rates(device)
