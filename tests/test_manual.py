"""The examples, the code in the docs, the command line and the benchmark."""

import json
import re
import sys

import numpy as np
import pytest
import torch
from support import ROOT, run, run_python, same

import vkcopy as vk
from bench import calls, expressions

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("name", ["video_frames", "kv_cache", "custom_shader", "dask_workers"])
def test_example(name):
    assert run(sys.executable, f"examples/{name}.py").stdout


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_code_in_the_docs(page):
    run_python("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)))


def test_the_api_page_has_every_name():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in vk.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_listing_and_demo(device):
    assert f"default: {device.name}" in run(sys.executable, "-m", "vkcopy").stdout
    assert run(sys.executable, "-m", "vkcopy", "demo").stdout.count("GB/s") == 4


def test_check_reports_and_sets_the_exit_status():
    command = ["check", "--only", "dequantize q8_0"]
    assert "3 of 3 cases match" in run(sys.executable, "-m", "vkcopy", *command).stdout
    broken = f"""
        import runpy, sys
        vk.dequantize, sys.argv[1:] = lambda *args, **options: None, {command}
        runpy.run_module("vkcopy", run_name="__main__")
    """
    result = run_python(broken, check=False)
    assert result.returncode == 1 and "FAILED dequantize q8_0 float16: Mismatch" in result.stdout


def test_benchmark(tmp_path):
    run_python(f"""
        import bench.__main__ as main, bench.sets as sets
        from bench.cases import Blocks, Rows, Source
        assert len(sets.SETS["ttc57-u8"](0)) == 57 and sets.random(1) != sets.random(2)
        main.ROOFLINE = sets.copy((64, 64))
        sets.SETS["layout"] = lambda seed: [
            sets.copy((9, 8, 3), "uint8", (2, 0, 1), "float16", (slice(1, None),), scale=0.5),
            sets.join("", 3, (8, 9), 1),
            Rows("rows", Source((50, 8)), True),
            Blocks("blocks", Source((8, 64)), "q4_0", True),
        ]
        main.main(["layout", "--peers", "--json", "{tmp_path}/run.json"])
        import bench.host
        assert len(list(bench.host._at_sizes(None, [1024]))) == 9
    """)
    assert len(json.loads((tmp_path / "run.json").read_text())["layout"]["results"]) == 4


def test_the_small_calls_of_the_benchmark_agree_with_pytorch(monkeypatch):
    monkeypatch.setattr(calls, "LENGTHS", range(1, 800))
    ours = calls.operands(vk.asarray, np.asarray) | {"vk": vk}
    theirs = calls.operands(torch.tensor, torch.tensor) | {"torch": torch, "F": torch.nn.functional}
    for texts in calls.QUEUED + calls.VIEWS + calls.CHANGING:
        if texts[1]:
            results = map(
                expressions.result, [texts[0], texts[1].replace("cuda", "cpu")], [ours, theirs]
            )
            same(*map(expressions.sample, results))
