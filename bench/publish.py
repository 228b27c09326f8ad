"""Writes the manual's tables and chart from bench/published.json.

A page marks each table's place with `<!-- figures: KIND ARGUMENTS -->` and `<!-- end -->`. An
argument is a set's name, and after a colon perhaps a pattern that picks some of its cases.
"""

import json
import re
import shlex
from pathlib import Path
from statistics import geometric_mean, median

from bench import report

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "docs/performance.md"]
RESULTS = ROOT / "bench/published.json"
_PLACE = re.compile(r"(<!-- figures: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)

HEADLINES = {
    "Permute: twelve common layouts": "layout",
    "Permute: 120 random sliced views": "random",
    "Pad and roll": r"operations:vk\.(pad|roll)",
    "Encode q2_K to q6_K": "encoders:_K",
    "Decode any block format": "decode",
    "Load host q4_K as bfloat16 CUDA tensors": "sharing:q4_K",
    "Host frames to a normalised CUDA tensor": "sharing:frames",
    "Small queued calls": "calls:^queued",
    "Small calls on a length that is new each time": "calls:length",
}


def _chosen(run: dict, argument: str) -> list[dict]:
    """Results with their share of the roofline. Further seeds of a set count as that set."""
    name, _, pattern = argument.partition(":")
    results = [
        each | {"share": own["roofline"] and report.rate(each, "vkcopy") / own["roofline"]}
        for key, own in run.items()
        if key.partition("+")[0] == name
        for each in own["results"]
        if re.search(pattern, each["case"])
    ]
    assert results, f"no results for {argument}"
    return results


def _times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}x"


def _against(results: list[dict], peer: str) -> str:
    ratios = [report.speedup(each, peer) for each in results if peer in each["seconds"]]
    if len(ratios) < 2:
        return "".join(map(_times, ratios))
    return f"{_times(geometric_mean(ratios))} ({_times(min(ratios))})"


def _share(results: list[dict]) -> str:
    shares = [each["share"] for each in results if each["share"]]
    if len(shares) < 2:
        return "".join(f"{each:.0%}" for each in shares)
    return f"{median(shares):.0%} ({min(shares):.0%})"


def _table(head: list[str], rows: list[list[str]]) -> str:
    filled = [column for column in zip(head, ["---"] * len(head), *rows) if any(column[2:])]
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*filled))


def _compared(head: list[str], rows: list[tuple[list[str], list[dict]]]) -> str:
    """Each row has its first cells, and the results that fill the rest."""
    peers = report.peers([each for _, results in rows for each in results])
    return _table(
        [*head, "Of the roofline", *peers],
        [[*cells, _share(own), *[_against(own, peer) for peer in peers]] for cells, own in rows],
    )


def sets(run: dict, *arguments: str) -> str:
    """A row for each argument, which may begin with a label and an equals sign."""
    rows = []
    for argument in arguments:
        label, _, chosen = argument.rpartition("=")
        results = _chosen(run, chosen)
        rows.append(([label or f"`{chosen}`", str(len(results))], results))
    return _compared(["Set", "Cases"], rows)


def cases(run: dict, *arguments: str) -> str:
    results = [each for argument in arguments for each in _chosen(run, argument)]
    rows = [([f"`{each['case']}`", report.figure(each, "vkcopy")], [each]) for each in results]
    return _compared(["Case", "vkcopy"], rows)


def headline(run: dict) -> str:
    rows = []
    for label, argument in HEADLINES.items():
        own = _chosen(run, argument)
        peers = "; ".join(f"{peer} {_against(own, peer)}" for peer in report.peers(own))
        rows.append([label, _share(own), peers])
    return _table(["Job", "Of a plain copy's speed", "Times the speed of"], rows)


def with_figures(page: str, run: dict) -> str:
    def fill(place: re.Match) -> str:
        kind, *arguments = shlex.split(place[2])
        table = {"sets": sets, "cases": cases, "headline": headline}[kind](run, *arguments)
        return f"{place[1]}\n{table}\n{place[3]}"

    return _PLACE.sub(fill, page)


def main() -> None:
    run = json.loads(RESULTS.read_text())
    for page in PAGES:
        page.write_text(with_figures(page.read_text(), run))
    report.draw(run["layout"], ROOT / "docs/layouts.png")


if __name__ == "__main__":
    main()
