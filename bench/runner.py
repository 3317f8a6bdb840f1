"""Runs the chosen cases and reports them."""

import argparse
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bench import report
from bench.case import Calls, Case, Result
from bench.machine import Machine

_FILTERS = {
    "operator": "operator",
    "class": "kind",
    "type": "dtype",
    "batch": "batch",
    "name": "name",
}


def _parse(module: str, suites: dict[str, list[Case]]) -> argparse.Namespace:
    cases = [case for each in suites.values() for case in each]
    parser = argparse.ArgumentParser(
        prog=f"python -m {module}", description="Tilework against its peers."
    )
    parser.add_argument("--suite", nargs="+", choices=suites, default=list(suites))
    for flag, field in _FILTERS.items():
        choices = list({str(getattr(case, field)): None for case in cases})
        listed = None if flag == "name" else ", ".join(choices)
        parser.add_argument(
            f"--{flag}", dest=field, nargs="+", choices=choices, metavar=flag.upper(), help=listed
        )
    parser.add_argument("--rounds", type=int, default=5, help="turns that each call gets")
    parser.add_argument(
        "--output", type=Path, default=Path("build/bench"), help="folder for the JSON and charts"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not any(_chosen(case, options) for name in options.suite for case in suites[name]):
        parser.error("no case passes all of these filters")
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make {options.output}: {error.strerror}")
    return options


def _chosen(case: Case, options: argparse.Namespace) -> bool:
    wanted = {field: getattr(options, field) for field in _FILTERS.values()}
    return all(
        not values or str(getattr(case, field)) in values for field, values in wanted.items()
    )


def main(
    module: str,
    suites: list[ModuleType],
    measure: Callable[[int], Machine],
    alternate: Callable[[Calls, int], dict[str, float]],
) -> None:
    named = {suite.__name__.removeprefix(f"{module}."): suite for suite in suites}
    options = _parse(module, {name: list(suite.cases()) for name, suite in named.items()})
    torch.set_grad_enabled(False)
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160
    host = measure(options.rounds)
    console.print(
        f"{host.processor}, {host.instruction_set}, {host.threads} threads: "
        f"{host.peak['f32'] / 1e9:.0f} GFLOP/s in f32, {host.peak['bf16'] / 1e9:.0f} in bf16, "
        f"{host.streaming / 1e9:.1f} GB/s\n"
    )
    for suite in (named[name] for name in options.suite):
        name = suite.__name__.removeprefix("bench.").replace(".", "-")
        cases = [case for case in suite.cases() if _chosen(case, options)]
        if not cases:
            continue
        results = []
        # Drawn between cases only: a refreshing thread would disturb the timing.
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, auto_refresh=False, transient=True) as progress:
            task = progress.add_task(name, total=len(cases))
            for case in cases:
                progress.update(task, description=f"{case.name}, {case.dtype}", refresh=True)
                seconds = getattr(suite, "alternate", alternate)(case.prepare(), options.rounds)
                floor = getattr(suite, "floor", Machine.floor)(host, case)
                results.append(Result(case, seconds, floor))
                # A run that is cut off leaves what it had reached.
                report.write_json(options.output / f"{name}.json", host, results, [])
                progress.advance(task)
        summaries = list(report.summarise(suite.MEASURES, results))
        report.print_times(console, results)
        report.print_summaries(console, summaries)
        report.write_json(options.output / f"{name}.json", host, results, summaries)
        report.write_chart(options.output / f"{name}.png", host, summaries)
        headline = [each for each in summaries if each.measure == summaries[0].measure]
        report.write_chart(options.output / f"{name}-headline.png", host, headline)
        report.write_case_chart(options.output / f"{name}-cases.png", host, results, summaries[0])
        console.print(f"Wrote {name}.json and its charts to {options.output}", markup=False)
