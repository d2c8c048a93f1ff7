"""A study as one HTML page that needs no other file and no script."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from html import escape

from tercet.studies.charts import (
    COLOURS,
    GREY,
    Axis,
    Series,
    bar_chart,
    line_chart,
    linear_axis,
    log_axis,
)
from tercet.studies.findings import Findings, plural
from tercet.studies.points import Point, phase_seconds

STYLE = """
body { font: 15px/1.5 sans-serif; color: #222; background: white; max-width: 1080px;
       margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em } h2 { font-size: 1.15em; margin-top: 1.5em }
code, li { overflow-wrap: anywhere }
.charts { display: flex; flex-wrap: wrap; gap: 1em 2em }
figure { margin: 0; width: 520px; max-width: 100% } svg { max-width: 100% }
figcaption { font-size: 0.85em; color: #555; margin: 0 20px }
.table { overflow-x: auto } table { border-collapse: collapse; white-space: nowrap }
th, td { text-align: right; padding: 0.2em 0.8em; border-bottom: 1px solid #ddd }
.predicted { color: #b34700; font-style: italic } .failed { color: #c00; font-weight: bold }
"""
COLUMNS = ("", "ranks", "seconds", "range", "speed-up", "efficiency", "in MPI", "messages", "bytes")


def cells(point: Point) -> list[str]:
    spread = f"{min(point.times):.4g} to {max(point.times):.4g}" if len(point.times) > 1 else ""
    return [
        *(point.kind, str(point.ranks), f"{point.seconds:.4g}", spread, f"{point.speedup:.2f}"),
        *(f"{point.efficiency:.0%}", f"{point.communication_share:.1%}"),
        *(f"{point.messages:,.0f}", f"{point.bytes:.3g}"),
    ]


def as_text(found: Findings) -> str:
    rows: list[Sequence[str]] = [COLUMNS, *map(cells, found.measured + found.predicted)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    return "\n".join(["", found.title, *lines, "", *found.notes])


def over_ranks(found: Findings, value: Callable[[Point], float], ranges: bool) -> list[Series]:
    """Predictions are hollow, dashed and of another colour, in every chart."""
    spreads = [
        (value(p) * p.seconds / max(p.times), value(p) * p.seconds / min(p.times))
        for p in found.measured
        if ranges
    ]
    predicted, measured = (
        [(p.ranks, value(p)) for p in points] for points in (found.predicted, found.measured)
    )
    return [
        Series("predicted", predicted, COLOURS[1], "5 4", "white"),
        Series("measured", measured, COLOURS[0], "none", COLOURS[0], spreads),
    ]


def heights(all_series: Iterable[Series]) -> list[float]:
    return [
        height
        for series in all_series
        for height in (*(y for _, y in series.points), *(e for r in series.ranges for e in r))
    ]


def ranks_axis(found: Findings) -> Axis:
    return log_axis("ranks", [point.ranks for point in found.measured + found.predicted])


def speedup_chart(found: Findings, title: str) -> str:
    first, last = found.measured[0].ranks, max(p.ranks for p in found.measured + found.predicted)
    ideal = Series("ideal", [(first, 1), (last, last / first)], GREY, "2 3")
    series = [ideal, *over_ranks(found, lambda point: point.speedup, ranges=True)]
    label = "work per second" if found.weak else "speed-up"
    y = log_axis(f"{label}, against {plural(first, 'rank')}", heights(series))
    return line_chart(title, ranks_axis(found), y, series)


def percent_chart(found: Findings, title: str, series: list[Series], least: float) -> str:
    y = linear_axis("", max(least, *heights(series)), "%")
    return line_chart(title, ranks_axis(found), y, series)


def phase_chart(found: Findings) -> tuple[str, dict[str, str]]:
    """Also the colours of the phases; the shortest ones join "other"."""
    bars = {
        point.ranks: {
            name: seconds * (1 if found.weak else point.ranks)
            for name, seconds in phase_seconds(found.app, point).items()
        }
        for point in found.measured
    }
    last = bars[found.measured[-1].ranks]
    longest = sorted((name for name in last if name != "other"), key=lambda name: -last[name])
    colours = dict(zip(longest, COLOURS, strict=False))
    for parts in bars.values():
        parts["other"] = sum(parts.pop(name) for name in list(parts) if name not in colours)
    labels = ("ranks", "seconds" if found.weak else "seconds times ranks")
    return bar_chart("Time by phase", labels, bars, {**colours, "other": "#bbb"}), colours


def roofline(found: Findings, colours: dict[str, str]) -> str:
    point, results = found.measured[-1], found.probe["results"]
    memory, peak, share = results["memory"], results["peak"], 1 / found.probe["machine"]["ranks"]
    if "gpu" in results and "gpu" in point.report["machine"]:
        memory, peak, share = results["gpu"], results["gpu"], 1
    bandwidth = share * max(memory[f"{kind}_gbyte_per_second"] for kind in ("copy", "triad"))
    peaks = {kind: share * peak[f"{kind}_gflop_per_second"] for kind in ("single", "double")}
    phases = [
        Series(name, [(t["flops"] / t["bytes"], t["gflop_per_second"] / point.ranks)], c, marker=c)
        for name, c in colours.items()
        if "flops" in (t := point.report["timings"][name]) and "bytes" in t
    ]
    ridges = [rate / bandwidth for rate in peaks.values()]
    intensities = [series.points[0][0] for series in phases]
    x = log_axis("flops per byte", [f * i for i in ridges + intensities for f in (0.5, 2)], 10)
    left, right = x.ticks[0], x.ticks[-1]
    corners = {
        kind: [(left, left * bandwidth), (rate / bandwidth, rate), (right, rate)]
        for kind, rate in peaks.items()
    }
    series = [
        Series("single roof", corners["single"], "#444"),
        Series("double roof", corners["double"], "#aaa"),
        *phases,
    ]
    y = log_axis("GFLOP/s per rank", heights(series), 10)
    return line_chart(f"Roofline on {plural(point.ranks, 'rank')}", x, y, series)


def figures(found: Findings) -> list[tuple[str, str]]:
    efficiency = over_ranks(found, lambda point: 100 * point.efficiency, ranges=True)
    in_mpi = over_ranks(found, lambda point: 100 * point.communication_share, ranges=False)
    phases, colours = phase_chart(found)
    return [
        (speedup_chart(found, "Speed-up"), "Medians; a vertical line spans the repeats."),
        (percent_chart(found, "Efficiency", efficiency, 100), "The speed-up over the ideal one."),
        (phases, "Measured, for the whole run. With ideal scaling all bars are equally high."),
        (
            percent_chart(found, "Share of communication", in_mpi, 1),
            "The mean time in MPI, which includes waiting for slower ranks.",
        ),
        (
            roofline(found, colours),
            "Measured, for the phases that count flops and bytes. The roofs are the probe's "
            "bandwidth and peaks; a case that fits the caches can lie above the slope.",
        ),
    ]


def as_html(found: Findings) -> str:
    def row(tag: str, words: Sequence[str], kind: str = "") -> str:
        return f'<tr class="{kind}">' + "".join(f"<{tag}>{w}</{tag}>" for w in words) + "</tr>"

    title = escape(found.title)
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{STYLE}</style></head><body>\n<h1>{title}</h1>",
            *(f'<p class="failed">{escape(failure)}</p>' for failure in found.failures),
            "<ul>",
            *(f"<li>{escape(note)}</li>" for note in found.notes),
            '</ul><div class="charts">',
            *(f"<figure>{c}<figcaption>{w}</figcaption></figure>" for c, w in figures(found)),
            '</div><h2>Points</h2><div class="table"><table>',
            row("th", COLUMNS),
            *(row("td", cells(point), point.kind) for point in found.measured + found.predicted),
            "</table></div></body></html>\n",
        ]
    )
