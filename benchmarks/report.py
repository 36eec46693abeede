"""The tables and the figure of the benchmark page."""

import math
import platform
from importlib.metadata import version
from pathlib import Path

import psutil
from matplotlib.figure import Figure

from benchmarks.harness import OURS, TIME_LIMIT

DOCS = Path(__file__).parent.parent / "docs"
PACKAGES = ("numpy", "scipy", "cvxpy", "scs", "clarabel", "tensorly", "pyttb")
_MEASURABLE = 1e5  # bytes; smaller peaks are all overhead


def write(results):
    single, double = results[1], results[2]
    timed = {group: rows for group, rows in single.items() if group not in ("Growth", "Recovery")}
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    parts = [
        "<!-- Written by `python -m benchmarks`. -->",
        f"Measured on {psutil.cpu_count()} {platform.machine()} cores with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Python {platform.python_version()}, {versions}.",
    ]
    for group, rows in timed.items():
        pairs = [(row, double.get(group, {}).get(name)) for name, row in rows.items()]
        parts += [f"## {group}", _timings(pairs)]
    parts += ["## Recovery rates", _rates(single.get("Recovery", {}).values())]
    parts += ["## Growth", _growth(single.get("Growth", {}).values())]
    parts += ["## Every peer", _peers(row for rows in timed.values() for row in rows.values())]
    (DOCS / "benchmark_tables.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    compared = [
        row
        for group, rows in timed.items()
        if "Pro" in group or "Dec" in group
        for row in rows.values()
    ]
    _figure(
        [row for row in compared if row["target"] >= 1 and _best_peer(row)],
        single.get("Growth", {}),
    )


def _is_right(contender):
    return contender["runs"] > 0 and contender["right"] == contender["runs"]


def _best_peer(row):
    """Return the fastest peer among those that were right on most instances."""
    peers = [
        (n, c) for n, c in row["contenders"].items() if n != OURS and 2 * c["right"] > c["runs"]
    ]
    return min(peers, key=lambda peer: peer[1]["ratio"], default=None)


def _timings(pairs):
    lines = []
    for row, double in pairs:
        ours, best = row["contenders"][OURS], _best_peer(row)
        both = [r for r in (row, double) if r]
        times = " / ".join(_seconds(r["contenders"][OURS]["seconds"]) for r in both)
        line = [row["name"], times, _bytes(ours["peak_bytes"]), "", "", ""]
        if best:
            ratios = [peer[1]["ratio"] for r in both if (peer := _best_peer(r))]
            verdict = "" if min(ratios) >= row["target"] else " **missed**"
            line[3:] = (
                f"{best[0]}, {_seconds(best[1]['seconds'])}",
                " / ".join(f"{_number(ratio)}×" for ratio in ratios),
                f"{_number(row['target'])}×{verdict}",
            )
        elif row["target"]:
            line[3] = "none was right in time"
        if not all(_is_right(r["contenders"][OURS]) for r in both):
            line[1] += " **not always right**"
        lines.append(line)
    return _table(["Job", "Time", "Memory", "Best peer", "Ratio", "Target"], lines)


def _peers(rows):
    lines = [
        [
            row["name"],
            name,
            _seconds(c["seconds"]),
            _bytes(c["peak_bytes"]),
            f"{c['right']} of {c['runs']}",
        ]
        for row in rows
        if len(row["contenders"]) > 2
        for name, c in row["contenders"].items()
    ]
    return _table(["Job", "Contender", "Time", "Memory", "Right"], lines)


def _rates(rows):
    def target(row):
        if row["target"] is None:
            return ""
        return f"{row['target']:.0%}{'' if row['rate'] >= row['target'] else ' **missed**'}"

    lines = [[r["name"], r["score"], f"{r['rate']:.0%}", str(r["seeds"]), target(r)] for r in rows]
    return _table(["Case", "Score", "Rate", "Seeds", "Target"], lines)


def _growth(rows):
    lines = []
    for row in rows:
        sizes, runs = [int(n) for n in row["sizes"]], list(row["sizes"].values())
        exponents = [
            math.log(runs[-1][key] / runs[-2][key]) / math.log(sizes[-1] / sizes[-2])
            if min(runs[-1][key], runs[-2][key]) > floor
            else None
            for key, floor in (("seconds", 0), ("peak_bytes", _MEASURABLE))
        ]
        lines.append(
            [
                row["name"],
                ", ".join(map(str, sizes)),
                ", ".join(_seconds(run["seconds"]) for run in runs),
                _bytes(runs[-1]["peak_bytes"]),
                ", ".join("too small" if e is None else f"{e:.1f}" for e in exponents),
            ]
        )
    header = ["Command (expected time, memory)", "Sizes", "Times", "Last memory", "Exponents"]
    return _table(header, lines)


def _figure(rows, growth):
    figure = Figure(figsize=(9, 12), layout="constrained")
    ratios, curves = figure.subplots(2, height_ratios=(2.2, 1))
    places = range(len(rows))
    values = [_best_peer(row)[1]["ratio"] for row in rows]
    colours = ["C0" if v >= row["target"] else "C3" for v, row in zip(values, rows, strict=True)]
    ratios.barh(places, [value - 1 for value in values], left=1, color=colours, log=True)
    ratios.plot([row["target"] for row in rows], places, "k|", markersize=12, label="target")
    ratios.set_yticks(places, [row["name"] for row in rows], fontsize=8)
    ratios.set(
        xlabel="best peer's time / ours, one thread",
        xlim=(min(*values, 1) / 2, None),
        ylim=(len(rows), -1),
    )
    ratios.legend()
    for name, row in growth.items():
        if ", in d" in name:
            seconds = [run["seconds"] for run in row["sizes"].values()]
            curves.loglog(
                [int(n) for n in row["sizes"]], seconds, "o-", label=name.split(", in d")[0]
            )
    curves.set(xlabel="dimension d", ylabel="seconds")
    curves.legend(fontsize=8)
    figure.savefig(DOCS / "images/benchmarks.png", dpi=90)


def _table(header, lines):
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def _number(value):
    return f"{float(f'{value:.2g}'):,g}"


def _seconds(seconds):
    if seconds is None:
        return f"over {TIME_LIMIT} s"
    return f"{_number(seconds * 1e3)} ms" if seconds < 0.995 else f"{_number(seconds)} s"


def _bytes(size):
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else "< 1 MB"
