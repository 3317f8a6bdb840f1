"""Times calls by replaying CUDA graphs, and measures the card's limits that way."""

import functools
import statistics
import sys
from collections.abc import Callable

import torch

import tilework as tw
from bench.case import TYPES, Calls
from bench.machine import Machine

_CALLS = 10  # in a graph, so that its launch counts little


def set_up() -> None:
    if "cuda:0" not in tw.devices() or not torch.cuda.is_available():
        sys.exit("This needs a GPU that both Tilework and PyTorch were built for.")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def alternate(calls: Calls, rounds: int) -> dict[str, float]:
    """The median seconds of each call, over rounds in which they take turns."""
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    graphs = {name: _capture(call) for name, call in calls.items()}
    samples = [{name: _replay(graph) for name, graph in graphs.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in samples) for name in calls}


def _capture(call: Callable[[], object]) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    # torch.cuda.graph would empty the allocator's cache for every capture.
    with torch.cuda.stream(_side_stream()):
        call()  # cuDNN chooses its algorithm
        graph.capture_begin()
        for _ in range(_CALLS):
            call()
        graph.capture_end()
    torch.cuda.synchronize()
    return graph


@functools.cache
def _side_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def _replay(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()  # keeps the GPU busy while the timed one is queued
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / _CALLS


def measure(rounds: int) -> Machine:
    side, stream = 4096, torch.randn(1 << 28, device="cuda")
    square = torch.randn(side, side, device="cuda")
    calls = {
        name: functools.partial(torch.mm, square.to(t), square.to(t)) for name, t in TYPES.items()
    }
    # A kernel, since a copy inside a graph is slower than memory.
    seconds = alternate({**calls, "stream": stream.neg}, rounds)
    card = torch.cuda.get_device_properties(0)
    versions = {"torch": torch.__version__, "cudnn": str(torch.backends.cudnn.version())}
    return Machine(
        card.name,
        f"sm_{card.major}{card.minor}",
        card.multi_processor_count * card.max_threads_per_multi_processor,
        {"tilework": tw.__version__, **versions},
        {name: 2 * side**3 / seconds[name] for name in TYPES},
        2 * stream.nbytes / seconds["stream"],
    )
