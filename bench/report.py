"""Results as tables, JSON and a chart."""

import dataclasses
import json
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table

from bench.case import Measure, Result
from bench.machine import Machine


@dataclass(frozen=True)
class Summary:
    """One measure over the cases of one type and batch, as geometric means."""

    measure: str
    dtype: str
    batch: int
    overall: float
    classes: dict[str, float]
    cases: dict[str, float]
    medians: dict[str, float]  # of each class
    without_best: dict[str, float]


def summarise(measures: list[Measure], results: list[Result]) -> Iterator[Summary]:
    for measure in measures:
        groups: dict[tuple[str, int], list[tuple[Result, float]]] = {}
        for result in results:
            if (ratio := measure.ratio(result)) is not None:
                groups.setdefault((result.case.dtype, result.case.batch), []).append(
                    (result, ratio)
                )
        for (dtype, batch), ratios in groups.items():
            classes: dict[str, list[float]] = {}
            for result, ratio in ratios:
                classes.setdefault(result.case.kind, []).append(ratio)
            yield Summary(
                measure.title,
                dtype,
                batch,
                statistics.geometric_mean(ratio for _, ratio in ratios),
                {kind: statistics.geometric_mean(values) for kind, values in classes.items()},
                {result.case.name: ratio for result, ratio in ratios},
                {kind: statistics.median(values) for kind, values in classes.items()},
                {
                    kind: statistics.geometric_mean(sorted(values)[:-1] or values)
                    for kind, values in classes.items()
                },
            )


def _table(title: str, label: str, columns: list[str]) -> Table:
    table = Table(
        label, title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1)
    )
    for column in columns:
        table.add_column(column, justify="right")
    return table


def print_times(console: Console, results: list[Result]) -> None:
    groups: dict[tuple[str, int], list[Result]] = {}
    for result in results:
        groups.setdefault((result.case.dtype, result.case.batch), []).append(result)
    for (dtype, batch), group in groups.items():
        names = list({name: None for result in group for name in result.seconds})
        names += ["floor"] * any(result.floor for result in group)
        headings = [name.replace(" ", "\n", 1) for name in names]
        table = _table(f"Microseconds, {dtype}, batch {batch}", "case", headings)
        for result in group:
            times = map({**result.seconds, "floor": result.floor}.get, names)
            table.add_row(result.case.name, *(f"{t * 1e6:.1f}" if t else "" for t in times))
        console.print(table)


def _by_measure(summaries: list[Summary]) -> dict[str, list[Summary]]:
    groups: dict[str, list[Summary]] = {}
    for summary in summaries:
        groups.setdefault(summary.measure, []).append(summary)
    return groups


def print_summaries(console: Console, summaries: list[Summary]) -> None:
    for title, group in _by_measure(summaries).items():
        kinds = list({kind: None for summary in group for kind in summary.classes})
        table = _table(title, "", ["all", *kinds, "lowest", "highest"])
        for summary in group:
            means = [summary.overall, *map(summary.classes.get, kinds)]
            ordered = sorted(summary.cases.items(), key=lambda item: item[1])
            table.add_row(
                f"{summary.dtype}, batch {summary.batch}",
                *(f"{mean:.2f}" if mean else "" for mean in means),
                *(f"{name} {ratio:.2f}" for name, ratio in (ordered[0], ordered[-1])),
            )
            for label, row in ("median", summary.medians), ("less the best", summary.without_best):
                cells = (f"{row[kind]:.2f}" if kind in row else "" for kind in kinds)
                table.add_row(f"  {label}", "", *cells)
        console.print(table)


def entry_of(result: Result) -> dict[str, object]:
    facts = {name: value for name, value in vars(result.case).items() if name != "prepare"}
    return {**facts, "seconds": result.seconds, "floor": result.floor}


def write_json(
    path: Path, machine: Machine, results: list[Result], summaries: list[Summary]
) -> None:
    document = {
        "machine": dataclasses.asdict(machine),
        "results": [entry_of(result) for result in results],
        "summaries": [dataclasses.asdict(summary) for summary in summaries],
    }
    path.write_text(json.dumps(document, indent=1) + "\n")


def write_case_chart(path: Path, machine: Machine, results: list[Result], summary: Summary) -> None:
    """A bar for each case of one summary, in a colour for each class."""
    kinds = {result.case.name: result.case.kind for result in results}
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.add_subplot()
    for kind, mean in summary.classes.items():
        names = sorted(
            (n for n in summary.cases if kinds[n] == kind), key=summary.cases.__getitem__
        )
        bars = axes.bar(names, [summary.cases[n] for n in names], label=f"{kind}: {mean:.2f}x")
        axes.bar_label(bars, fmt="%.2f", fontsize=7, padding=2)
    axes.set_title(
        f"{summary.measure}, {summary.dtype}, batch {summary.batch}\n"
        f"{machine.processor}, {machine.instruction_set}, {machine.threads} threads",
        loc="left",
        fontsize=10,
    )
    axes.axhline(1, color="black", linewidth=0.8)
    axes.margins(x=0.01)
    axes.set_xticks(axes.get_xticks(), axes.get_xticklabels(), rotation=40, ha="right", fontsize=8)
    axes.legend(fontsize=8, loc="upper left", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def write_chart(path: Path, machine: Machine, summaries: list[Summary]) -> None:
    """A panel for each measure, with a bar for each class, type and batch."""
    groups = _by_measure(summaries)
    figure = Figure(figsize=(9, 0.5 + 2.6 * len(groups)), layout="constrained")
    figure.suptitle(f"{machine.processor}, {machine.instruction_set}, {machine.threads} threads")
    for row, (title, group) in enumerate(groups.items(), 1):
        axes = figure.add_subplot(len(groups), 1, row)
        kinds = [*{kind: None for summary in group for kind in summary.classes}, "all"]
        width = 0.8 / len(group)
        for i, summary in enumerate(group):
            means = {**summary.classes, "all": summary.overall}
            places = [kinds.index(kind) - 0.4 + (i + 0.5) * width for kind in means]
            label = f"{summary.dtype}, batch {summary.batch}"
            bars = axes.bar(places, list(means.values()), width, label=label)
            axes.bar_label(bars, fmt="%.3g", fontsize=6, rotation=90, padding=2)
        if max(max(summary.classes.values()) for summary in group) > 10:
            axes.set_yscale("log")
        axes.axhline(1, color="black", linewidth=0.8)
        axes.margins(y=0.2)
        axes.set_xticks(range(len(kinds)), kinds, fontsize=8)
        axes.set_title(title, loc="left", fontsize=10)
        axes.legend(fontsize=7, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
