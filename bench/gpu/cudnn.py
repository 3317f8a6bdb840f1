"""Checks and times the 40 layers beside cuDNN, and writes the manual's table.

Each case is saved as it ends, so a run that is cut off leaves the table of what it had reached.
"""

import argparse
import dataclasses
import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench import report
from bench.case import Calls, Case, Result
from bench.gpu import card, conv2d
from bench.machine import Machine

MANUAL = Path(__file__).parents[2] / "docs/performance.md"
_MARK = "<!-- python -m bench.gpu.cudnn -->"  # on both sides of the table
_LAYOUTS = {"nchw": "NCHW", "nhwc": "channels-last"}
_TYPES, _BATCHES = ("f16", "bf16", "f32"), (64, 1)  # the most wanted first


def run(
    cases: Sequence[Case],
    machine: Machine,
    alternate: Callable[[Calls], dict[str, float]],
    folder: Path,
    has_time: Callable[[], bool],
) -> bool:
    """Whether every case was reached and was right. One that fails does not stop the others."""
    results: list[Result] = []
    failures: list[str] = []
    (folder / "cudnn.md").write_text(table(machine, cases, results, failures))
    with (folder / "cudnn.jsonl").open("w", buffering=1) as lines:
        print(json.dumps(dataclasses.asdict(machine)), file=lines)
        for case in cases:
            if not has_time():
                break
            title = f"{case.name}, {case.dtype}, batch {case.batch}"
            try:
                results.append(Result(case, alternate(case.prepare()), machine.floor(case)))
            except (RuntimeError, ValueError, MemoryError) as error:
                failures.append(f"{title}: {' '.join(str(error).split())}")
                print(json.dumps({"failed": failures[-1]}), file=lines)
                print("FAILED", failures[-1], flush=True)
            else:
                print(json.dumps(report.entry_of(results[-1])), file=lines)
                ratios = (
                    f"{_gain(results[-1], key):.2f}x {name}" for key, name in _LAYOUTS.items()
                )
                print(f"{title}: {', '.join(ratios)}", flush=True)
            (folder / "cudnn.md").write_text(table(machine, cases, results, failures))
    return len(results) == len(cases)


def _gain(result: Result, layout: str, ours: str = "conv2d") -> float:
    return result.seconds[f"torch {layout}"] / result.seconds[f"{ours} {layout}"]


def _cells(group: list[Result], layout: str, kinds: list[str]) -> list[str]:
    def mean(results: list[Result], ours: str = "conv2d") -> str:
        gains = [_gain(result, layout, ours) for result in results]
        return f"{statistics.geometric_mean(gains):.2f}" if gains else ""

    def microseconds(call: str) -> str:
        return (
            f"{statistics.geometric_mean(r.seconds[f'{call} {layout}'] for r in group) * 1e6:.1f}"
        )

    lowest = min(group, key=lambda result: _gain(result, layout))
    return [
        microseconds("conv2d"),
        microseconds("torch"),
        f"**{mean(group)}**",
        *(mean([result for result in group if result.case.kind == kind]) for kind in kinds),
        f"{lowest.case.name} {mean([lowest])}",
        mean(group, "Conv2d"),
    ]


def table(
    machine: Machine, cases: Sequence[Case], results: list[Result], failures: list[str]
) -> str:
    kinds = list(dict.fromkeys(case.kind for case in cases))
    heads = ["Case", "Tilework, µs", "PyTorch, µs", "All", *map(str.capitalize, kinds)]
    rows = [[*heads, "Lowest", "All, packed"], ["---"] * (len(heads) + 2)]
    for key in dict.fromkeys((case.dtype, case.batch) for case in cases):
        group = [result for result in results if (result.case.dtype, result.case.batch) == key]
        wanted = sum((case.dtype, case.batch) == key for case in cases)
        part = f" ({len(group)} of {wanted} layers)" if len(group) < wanted else ""
        for layout, name in _LAYOUTS.items():
            cells = _cells(group, layout, kinds) if group else [""] * (len(heads) + 1)
            rows.append([f"{key[0]}, batch {key[1]}, {name}{part}", *cells])
    lines = [
        f"`python -m bench.gpu.cudnn` on {machine.processor}, with PyTorch "
        f"{machine.versions['torch']} and cuDNN {machine.versions['cudnn']}.",
        "`cudnn.benchmark` is on, TF32 is off, and each result is checked first. Cells are",
        "geometric means: of the times, and then of PyTorch's time over `tw.conv2d`'s. The last is",
        "over `tw.Conv2d`'s.",
        "",
        *(f"| {' | '.join(row)} |" for row in rows),
        *(f"\nFAILED {failure}" for failure in failures),
    ]
    return "\n".join(lines) + "\n"


def publish(text: str, manual: Path) -> None:
    before, _, after = manual.read_text().split(_MARK)
    manual.write_text(f"{before}{_MARK}\n{text}{_MARK}{after}")


def main() -> None:
    start = time.monotonic()
    parser = argparse.ArgumentParser(prog="python -m bench.gpu.cudnn", description=__doc__)
    parser.add_argument("--type", nargs="+", choices=_TYPES, default=_TYPES)
    parser.add_argument("--seconds", type=float, default=440, help="no case starts after this")
    parser.add_argument("--output", type=Path, default=Path("build/bench"), help="a folder")
    options = parser.parse_args()
    card.set_up()
    options.output.mkdir(parents=True, exist_ok=True)
    cases = sorted(
        (case for case in conv2d.cases() if case.dtype in options.type),
        key=lambda case: (_TYPES.index(case.dtype), _BATCHES.index(case.batch)),
    )
    is_complete = run(
        cases,
        card.measure(3),
        lambda calls: card.alternate(calls, 3),
        options.output,
        lambda: time.monotonic() - start < options.seconds,
    )
    print(text := (options.output / "cudnn.md").read_text())
    if not is_complete:
        sys.exit("Some layers failed or were not reached, so the manual is left as it was.")
    if set(options.type) == set(_TYPES):
        publish(text, MANUAL)


if __name__ == "__main__":
    main()
