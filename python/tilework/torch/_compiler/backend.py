"""The entry point, which chooses between eager PyTorch and a program for each captured graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.backends.debugging import boxed_nop
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils._pytree import tree_leaves

from tilework._conv2d import Algorithm, check_algorithm
from tilework.torch._compiler import capture
from tilework.torch._compiler.program import Program
from tilework.torch._compiler.report import Report
from tilework.torch._packing import check_freeze


def backend(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,  # it only tunes Inductor
) -> Callable[..., Any]:
    algorithm, freeze = _read_options(options or {})
    if _needs_gradients(module.graph):
        return _eager(module, Report(reason="it needs gradients"))
    programs: list[Program] = []

    def compile_aten(aten: fx.GraphModule, _: Sequence[Any]) -> Program:
        with unset_fake_temporarily():
            programs.append(Program(aten, _lasting_inputs() if freeze else (), algorithm))
        return programs[-1]

    capture.keep_interpolation_whole(module)
    compiled = aot_autograd(
        inference_compiler=compile_aten,
        fw_compiler=boxed_nop,
        decompositions=capture.DECOMPOSITIONS,
    )(module, inputs)
    # With nothing to gain, the graph keeps its edits in place and needs no wrapper.
    report = programs[-1].report() if programs else Report(reason="it needs gradients")
    return compiled if report.sessions else _eager(module, report)


def _read_options(options: Mapping[str, Any]) -> tuple[Algorithm, bool]:
    for name in options:
        if name not in ("algorithm", "freeze"):
            raise ValueError(
                f"tilework: there is no option {name!r}; expected 'algorithm' or 'freeze'"
            )
    algorithm: Algorithm = options.get("algorithm", "auto")
    check_algorithm("tilework", algorithm)
    freeze: bool = options.get("freeze", False)
    check_freeze("tilework", freeze)
    return algorithm, freeze


def _needs_gradients(graph: fx.Graph) -> bool:
    """A view of a parameter requires them even where they are switched off."""
    computed = (node.meta.get("example_value") for node in graph.nodes if node.op != "placeholder")
    return any(
        isinstance(each, Tensor) and each.grad_fn is not None
        for each in tree_leaves(list(computed))
    )


def _lasting_inputs() -> set[int]:
    """The places of the parameters and buffers that the graph only reads."""
    known = torch._guards.TracingContext.get().fw_metadata
    assert known is not None
    edited = {i for i, each in enumerate(known.input_info) if each.mutates_data}
    # Each kind of side effect puts a token before the inputs.
    return {len(known.tokens) + i for i in known.static_input_indices if i not in edited}


def _eager(module: fx.GraphModule, report: Report) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        report.note_run()
        return module.forward(*arguments)

    return run
