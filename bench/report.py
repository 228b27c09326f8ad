"""Tables and the chart, from the results that the JSON file holds."""

import json
from pathlib import Path
from statistics import geometric_mean, median


def rate(result: dict, who: str) -> float:
    return result["bytes"] / result["seconds"][who] / 1e9


def figure(result: dict, who: str) -> str:
    if result["bytes"]:
        return f"{rate(result, who):.4g} GB/s"
    time = result["seconds"][who]
    return f"{time * 1e6:.1f} us" if time < 1e-3 else f"{time * 1e3:,.1f} ms"


def speedup(result: dict, peer: str) -> float:
    return result["seconds"][peer] / result["seconds"]["vkcopy"]


def peers(results: list[dict]) -> list[str]:
    return list(dict.fromkeys(who for each in results for who in each["seconds"]))[1:]


def line(result: dict, roofline: float | None) -> str:
    share = f"{rate(result, 'vkcopy') / roofline:5.0%}" if roofline else ""
    others = (
        f"{who} {figure(result, who)} ({speedup(result, who):.2f}x)" for who in peers([result])
    )
    return f"{result['case']:<58} {figure(result, 'vkcopy'):>12}{share}  {'  '.join(others)}"


def summary(results: list[dict], roofline: float) -> str:
    shares = [rate(each, "vkcopy") / roofline for each in results]
    parts = [f"median {median(shares):.0%} of the roofline, worst {min(shares):.0%}"]
    for peer in peers(results):
        ratios = [speedup(each, peer) for each in results if peer in each["seconds"]]
        parts.append(f"{geometric_mean(ratios):.2f}x {peer} (worst {min(ratios):.2f}x)")
    return "; ".join(parts)


def as_json(run: dict) -> str:
    """A line for each result, with four digits, so that a diff can be read."""
    short = json.loads(json.dumps(run), parse_float=lambda text: float(f"{float(text):.4g}"))
    return json.dumps(short).replace('{"case"', '\n{"case"').replace("]}, ", "]},\n") + "\n"


def draw(run: dict, path: Path) -> None:
    """One set's shares of the roofline."""
    from matplotlib.figure import Figure

    results = run["results"]
    names = ["vkcopy", *peers(results)]
    chart = Figure(figsize=(9, 1.4 + 0.5 * len(results)), layout="constrained")
    axes, height = chart.subplots(), 0.8 / len(names)
    for position, (who, colour) in enumerate(
        zip(names, ["#1f6feb", "#e8833a", "#b5651d", "#8fb996", "#9a9a9a"])
    ):
        bars = {
            row + position * height: 100 * rate(each, who) / run["roofline"]
            for row, each in enumerate(results)
            if who in each["seconds"]
        }
        axes.barh(list(bars), list(bars.values()), height, label=who, color=colour, align="edge")
    axes.set_yticks([row + 0.4 for row in range(len(results))], [each["case"] for each in results])
    axes.invert_yaxis()
    axes.axvline(100, color="black", linewidth=0.8)
    axes.set_xlabel(f"% of a plain copy ({run['roofline']:,.0f} GB/s) on {run['device']}")
    axes.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside upper center", ncols=len(names), frameon=False)
    chart.savefig(path, dpi=110)
