"""Sums up what `tools.peers.compare --json` wrote, as ratios to the best peer for each network, and draws a chart."""

from __future__ import annotations

import argparse
import json
import re
import statistics
from collections.abc import Mapping
from html import escape
from pathlib import Path

Figures = dict[str, float]
Results = Mapping[str, Mapping[str, Figures]]  # The keys are the case and then the engine.

PEER_NAMES = {
    "executorch": "ExecuTorch",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "litert": "LiteRT",
    "mnn": "MNN",
    "llama_cpp": "llama.cpp",
}


def ratios(results: Results, figure: str, ours: str = "preheat", only: str | None = None) -> dict[str, float]:
    """Returns the best peer's figure divided by ours, so a ratio above 1 is a lead."""
    found = {}
    for case, engines in results.items():
        theirs = [
            row[figure]
            for engine, row in engines.items()
            if figure in row and not engine.startswith("preheat") and only in (None, engine)
        ]
        if theirs and engines.get(ours, {}).get(figure, 0) > 0 < min(theirs):
            found[case] = min(theirs) / engines[ours][figure]
    return found


def fastest_peer(engines: Mapping[str, Figures]) -> tuple[str, float]:
    """Returns the name and the steady time of the fastest peer on one case."""
    times = {name: row["steady_ms"] for name, row in engines.items() if "steady_ms" in row and name != "preheat"}
    peer = min(times, key=times.__getitem__)
    return PEER_NAMES.get(peer.removesuffix("_cached"), peer), times[peer]


def leads(results: Results) -> str:
    lines = ["", "| case | Preheat, ms | fastest peer | its ms | lead |", "|---|---|---|---|---|"]
    for case, lead in ratios(results, "steady_ms").items():
        peer, theirs = fastest_peer(results[case])
        lines.append(f"| {case} | {results[case]['preheat']['steady_ms']:.3g} | {peer} | {theirs:.3g} | {lead:.2f} |")
    return "\n".join(lines)


def summary(results: Results) -> str:
    steady = ratios(results, "steady_ms")
    int8 = {case: lead for case, lead in steady.items() if re.search("_(int8|i8|u8)", case)}
    with_twins = {case: lead for case, lead in steady.items() if {"onnxruntime", "openvino"} & results[case].keys()}
    rows = {
        "steady time, f32": {case: lead for case, lead in steady.items() if case not in int8},
        "steady time, where an ONNX twin runs": with_twins,
        "steady time, int8": int8,
        "warm time to the first result": ratios(results, "first_ms"),
        "dirty memory": ratios(results, "dirty_mb"),
        "cold time to the first result, against ExecuTorch": ratios(results, "first_ms", "preheat_cold", "executorch"),
    }
    lines = ["", "| the best peer over Preheat | geometric mean | least |", "|---|---|---|"]
    for title, found in rows.items():
        if found:
            worst = min(found, key=found.__getitem__)
            lines.append(f"| {title} | {statistics.geometric_mean(found.values()):.2f} | {found[worst]:.2f}, {worst} |")
    return "\n".join(lines)


def chart(results: Results) -> str:
    """Draws two bars for each network: Preheat's steady time and the best peer's."""
    left, unit, pitch, top = 150, 200, 40, 36
    steady = ratios(results, "steady_ms")
    width = left + unit * max(1, *steady.values()) + 170
    parts = [
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{width:.0f}' height='{top + pitch * len(steady)}' "
        "font-family='sans-serif' font-size='12'><rect width='100%' height='100%' fill='white'/>",
        f"<text x='{left}' y='20' font-weight='bold'>Steady time against the fastest peer (shorter is better)</text>",
    ]
    for row, (case, lead) in enumerate(steady.items()):
        y, ours = top + pitch * row, results[case]["preheat"]["steady_ms"]
        label, theirs = fastest_peer(results[case])
        name = escape(case.removesuffix("_xnnpack"))
        parts.append(f"<text x='{left - 10}' y='{y + 19}' text-anchor='end'>{name}</text>")
        for at, length, colour, text in (
            (y, unit, "#d9572b", f"Preheat, {ours:.3g} ms"),
            (y + 15, unit * lead, "#9aa5b1", f"{label}, {theirs:.3g} ms"),
        ):
            parts.append(f"<rect x='{left}' y='{at}' width='{length:.0f}' height='14' fill='{colour}'/>")
            parts.append(f"<text x='{left + length + 6:.0f}' y='{at + 11}'>{escape(text)}</text>")
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("--chart", type=Path, help="the SVG to write")
    args = parser.parse_args()
    results = json.loads(args.figures.read_text())
    print(leads(results))
    print(summary(results))
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    main()
