"""`explain`, which shows what `torch.compile` gives to Tilework."""

from collections.abc import Callable
from typing import Any

import torch

from tilework.torch._compiler.report import REPORTS, Report
from tilework.torch._dynamo import compile_apart


def explain(model: Callable[..., Any], /, *inputs: Any, **keywords: Any) -> None:
    """Prints what runs on Tilework, what stays on PyTorch, and why.

    It compiles a module or a function, and calls it once under `torch.no_grad()`.
    """
    if not callable(model):
        raise TypeError(
            f"explain: model is a {type(model).__name__}; expected a module or function"
        )
    reports: list[Report] = []
    token = REPORTS.set(reports)
    try:
        with torch.no_grad():
            compile_apart()(model, inputs, keywords)
    finally:
        REPORTS.reset(token)
    for number, report in enumerate(reports, 1):
        print(f"Graph {number} of {len(reports)}", *report.lines(), sep="\n  ")
    if not reports:
        print("TorchDynamo captured no graph, so all of it stays on PyTorch.")
    elif len(reports) > 1:
        print("What lies between the graphs runs on PyTorch. TORCH_LOGS=graph_breaks says why.")
    if torch.is_grad_enabled():
        print("This is under torch.no_grad(). A call that needs gradients runs on PyTorch.")
