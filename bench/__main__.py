"""Times vkcopy beside the roofline, and beside each peer that is present."""

import argparse
import json
from pathlib import Path

from tqdm import tqdm

import vkcopy as vk
from bench import calls, host, operations, quantization, report, sharing
from bench.cases import Case, check_output, traffic
from bench.frameworks import CompiledTorch, Jax, Torch
from bench.ggml import Ggml
from bench.sets import ROOFLINE, SETS
from bench.subject import Subject
from bench.timing import seconds

FRAMEWORKS = {"torch": Torch, "compile": CompiledTorch, "jax": Jax}
# Sets that bring their own peers. Each is a function of the torch module, or of None.
# Those on the device also get the peers that compile.
ON_DEVICE = {"operations": operations.operations, "huge": operations.huge}
WHOLE_JOBS = {"calls": calls.calls, "sharing": sharing.sharing, **host.SETS, **quantization.SETS}


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    names = ["idle", *SETS, *ON_DEVICE, *WHOLE_JOBS]
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"all, or any of {', '.join(names)}")
    parser.add_argument("--seed", type=int, default=0, help="for the random sets")
    parser.add_argument("--only", default="", help="run the device cases with this in their name")
    parser.add_argument("--peers", nargs="*", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--ggml", type=Path, help="a folder with libggml and libggml-vulkan")
    parser.add_argument("--json", type=Path, help="add the results to this file")
    options = parser.parse_args(argv)
    options.sets = (
        names if options.sets == ["all"] else options.sets or ["dense", "layout", "transfers"]
    )
    if unknown := set(options.sets) - set(names):
        parser.error(f"unknown sets {sorted(unknown)}; choose from {', '.join(names)}")
    return options


def find_peers(options: argparse.Namespace) -> list:
    peers = []
    for name in options.peers:
        try:
            peers.append(FRAMEWORKS[name]())
        except ImportError as error:
            print(f"without {name}: {error}")
    return [*peers, Ggml(options.ggml)] if options.ggml else peers


def measure(case: Case, contestants: list) -> tuple[str, int, dict[str, float]]:
    """Everyone is warmed up, timed and checked alike. A peer with a wrong result is left out."""
    times = {}
    for each in contestants:
        if runner := each.runner(case):
            times[each.name] = seconds(runner)
            try:
                check_output(case, each.output, exactly=isinstance(each, Subject))
            except AssertionError:
                if isinstance(each, Subject):
                    raise
                tqdm.write(f"{each.name} gives another result for {case.name}")
                del times[each.name]
            each.output = None
    return case.name, traffic(case), times


def main(argv: list[str] | None = None) -> None:
    options = parse_arguments(argv)
    # A peer's CUDA context would keep the GPU's clocks up.
    idle = list(host.idle()) if "idle" in options.sets else []
    contestants, device = [Subject(), *find_peers(options)], vk.default_device()
    torch = next((each.torch for each in contestants if isinstance(each, Torch)), None)
    compilers = [each for each in contestants if isinstance(each, CompiledTorch | Jax)]
    _, nbytes, times = measure(ROOFLINE, contestants)
    roofline = nbytes / min(times.values()) / 1e9
    print(f"{device.name}: the roofline, the fastest plain copy, is {roofline:.4g} GB/s")
    about = {"device": device.name, "driver": vk.devices()[device.index].driver}
    run = json.loads(options.json.read_text()) if options.json and options.json.exists() else {}

    for name in options.sets:
        print(f"\n{name}")
        total = None
        if name in SETS:
            cases = [case for case in SETS[name](options.seed) if options.only in case.name]
            measured, total = (measure(case, contestants) for case in cases), len(cases)
        elif name in ON_DEVICE:
            measured = ON_DEVICE[name](torch, compilers)
        else:
            measured = idle if name == "idle" else WHOLE_JOBS[name](torch)
        own = None if name in WHOLE_JOBS else roofline
        results = []
        for each in tqdm(measured, name, total, leave=False, disable=None):
            results.append(dict(zip(("case", "bytes", "seconds"), each)))
            tqdm.write(report.line(results[-1], own))
        if own and results:
            print(report.summary(results, own))
        run[name] = about | {"seed": options.seed, "roofline": own, "results": results}
        if options.json:
            options.json.write_text(report.as_json(run))


if __name__ == "__main__":
    main()
