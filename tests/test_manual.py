"""The examples, the code in the docs, the command line and the benchmark."""

import json
import re
import runpy
import sys

import gguf
import numpy as np
import pytest
import torch
from support import ROOT, run, run_python, same
from test_quantize_gguf import write as write_gguf

import vkcopy as vk
from bench import calls, expressions, publish

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "command",
    ["video_frames.py --device cpu", "kv_cache.py", "custom_shader.py", "dask_workers.py"],
)
def test_example(command):
    script, *arguments = command.split()
    assert run(sys.executable, f"examples/{script}", *arguments).stdout


def test_the_example_that_loads_a_gguf(tmp_path, rng):
    kinds, values = gguf.GGMLQuantizationType, rng.standard_normal((2, 3, 256), np.float32)
    chosen = [kinds.F32, kinds.F16, kinds.BF16, kinds.Q8_0, kinds.Q4_K]
    stored = {kind.name: (vk.quantize(values, kind).numpy(), kind) for kind in chosen}
    indices = np.int32([[257, -1, 1 << 30]])
    path = write_gguf(tmp_path / "model.gguf", stored | {"indices": (indices, kinds.I32)})
    assert "6 tensors" in run(sys.executable, "examples/load_gguf.py", path, "--device=cpu").stdout

    load_all = runpy.run_path(ROOT / "examples/load_gguf.py")["load_all"]
    loaded = load_all(gguf.GGUFReader(path), "cuda" if torch.cuda.is_available() else "cpu")
    same(loaded["indices"].cpu().numpy(), indices)
    for name, (data, kind) in stored.items():
        expected = torch.from_numpy(gguf.quants.dequantize(data, kind)).bfloat16()
        torch.testing.assert_close(loaded[name].cpu(), expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_code_in_the_docs(page):
    run_python("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)))


def test_the_api_page_has_every_name():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in vk.__all__ if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize("page", publish.PAGES, ids=lambda p: p.name)
def test_the_figures_are_those_of_the_published_run(page):
    text = page.read_text()
    assert "<!-- figures: " in text
    assert publish.with_figures(text, json.loads(publish.RESULTS.read_text())) == text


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
