"""Times vkcopy beside the roofline, and beside each peer that is present."""

import argparse
import json
from pathlib import Path

from tqdm import tqdm

import vkcopy as vk
from bench import host, quantization, report
from bench.cases import Case, traffic
from bench.frameworks import Jax, Torch
from bench.ggml import Ggml
from bench.sets import ROOFLINE, SETS
from bench.subject import Subject
from bench.timing import seconds

FRAMEWORKS = {"torch": Torch, "jax": Jax}
HOST_SETS = host.SETS | quantization.SETS


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    names = [*SETS, *HOST_SETS]
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"all, or any of {', '.join(names)}")
    parser.add_argument("--seed", type=int, default=0, help="for the random set")
    parser.add_argument("--only", default="", help="run the device cases with this in their name")
    parser.add_argument("--peers", nargs="*", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--ggml", type=Path, help="a folder with libggml and libggml-vulkan")
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--chart", type=Path, help="draw the layout set, or else the first, here")
    options = parser.parse_args(argv)
    options.sets = (
        names if options.sets == ["all"] else options.sets or ["dense", "layout", "transfers"]
    )
    if unknown := set(options.sets) - set(names):
        parser.error(f"unknown sets {sorted(unknown)}; choose from {', '.join(names)}")
    if options.chart and not set(options.sets) & set(SETS):
        parser.error("--chart needs a set that runs on the device")
    return options


def find_peers(options: argparse.Namespace) -> list:
    peers = []
    for name in options.peers:
        try:
            peers.append(FRAMEWORKS[name]())
        except ImportError as error:
            print(f"without {name}: {error}")
    return [*peers, Ggml(options.ggml)] if options.ggml else peers


def measure(case: Case, subject: Subject, peers: list) -> dict:
    times = {subject.name: seconds(subject.runner(case))}
    subject.check(case)
    for peer in peers:
        if runner := peer.runner(case):
            times[peer.name] = seconds(runner)
    return {"case": case.name, "bytes": traffic(case), "seconds": times}


def main(argv: list[str] | None = None) -> None:
    options = parse_arguments(argv)
    subject, peers, device = Subject(), find_peers(options), vk.default_device()
    torch = next((peer.torch for peer in peers if isinstance(peer, Torch)), None)
    plain = measure(ROOFLINE, subject, peers)
    roofline = max(report.rate(plain, who) for who in plain["seconds"])
    print(f"{device.name}: the roofline, the fastest plain copy, is {roofline:.4g} GB/s")
    run = {"device": device.name, "driver": device._context.info.driver, "seed": options.seed}
    run |= {"roofline": roofline, "sets": {}}

    for name in options.sets:
        print(f"\n{name}")
        if name in SETS:
            cases = [case for case in SETS[name](options.seed) if options.only in case.name]
            measured, total = (measure(case, subject, peers) for case in cases), len(cases)
        else:
            keys, total = ("case", "bytes", "seconds"), None
            measured = (dict(zip(keys, each)) for each in HOST_SETS[name](torch))
        results = run["sets"][name] = []
        for result in tqdm(measured, name, total, leave=False, disable=None):
            results.append(result)
            tqdm.write(report.line(result, roofline if name in SETS else None))
        if name in SETS and results:
            print(report.summary(results, roofline))
        if options.json:
            options.json.write_text(json.dumps(run, indent=1))
    if options.chart:
        drawn = next(
            name for name in ["layout", *options.sets] if name in SETS and name in run["sets"]
        )
        report.draw(run, drawn, options.chart)


if __name__ == "__main__":
    main()
