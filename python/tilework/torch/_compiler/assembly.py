"""A graph with one set of weights: its sessions, and the PyTorch code around them."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from tilework._conv2d import Algorithm
from tilework.torch._compiler.nodes import ancestors, is_pure
from tilework.torch._compiler.partition import Partition
from tilework.torch._compiler.region import Region, RegionBuilder
from tilework.torch._compiler.sizes import Sizes


class Assembly:
    def __init__(
        self,
        module: fx.GraphModule,
        partition: Partition,
        weights: Mapping[fx.Node, Tensor],
        sizes: Sizes,
        device: torch.device,
        algorithm: Algorithm,
    ) -> None:
        self.report = partition.report()
        constants = _fold_constants(module, partition, weights)
        builders = [RegionBuilder(sizes, device, partition, constants) for _ in partition.sessions]
        for builder, nodes in zip(builders, partition.sessions, strict=True):
            for node in nodes:
                builder.values[node] = builder.translate(node)
        effects = (n for n in module.graph.nodes if not is_pure(n) and n not in partition.turns)
        roots = [*effects, *sizes.nodes, *(node for each in builders for node in each.inputs)]
        seen = ancestors(roots, partition.turns.__contains__)  # by PyTorch
        waiting: list[list[fx.Node]] = [[] for _ in range(len(builders) + 1)]
        for node in module.graph.nodes:
            if node in seen and node not in partition.turns:
                waiting[partition.waits[node]].append(node)

        graph, copies = fx.Graph(), dict[fx.Node, fx.Node]()
        regions = graph.placeholder("regions")
        placeholders = module.graph.find_nodes(op="placeholder")
        self._read = [i for i, node in enumerate(placeholders) if node in seen]
        self._regions: list[Region] = []
        for turn, nodes in enumerate(waiting):
            for node in nodes:
                copies[node] = graph.node_copy(node, copies.__getitem__)
            own = partition.sessions[turn] if turn < len(builders) else []
            if outputs := [node for node in own if node in seen]:
                builder = builders[turn]
                region = graph.call_function(operator.getitem, (regions, len(self._regions)))
                self._regions.append(Region(builder, outputs, sizes, algorithm))
                given = ([copies[n] for n in each] for each in (builder.inputs, sizes.nodes))
                results = graph.call_method("run", (region, *given))
                for i, node in enumerate(outputs):
                    copies[node] = graph.call_function(operator.getitem, (results, i))
        self._module = fx.GraphModule(module, graph)

    def run(self, arguments: Sequence[Any]) -> Any:
        self.report.note_run()
        return self._module.forward(self._regions, *[arguments[i] for i in self._read])


def _fold_constants(
    module: fx.GraphModule, partition: Partition, weights: Mapping[fx.Node, Tensor]
) -> dict[fx.Node, Any]:
    """Those that sessions read, as PyTorch computes them."""
    read = ancestors(
        (each for node in partition.turns for each in node.all_input_nodes),
        lambda node: node not in partition.constants and node not in partition.views,
    )
    interpreter = fx.Interpreter(module)
    interpreter.env = {node: weight.detach() for node, weight in weights.items()}
    for node in module.graph.nodes:
        if node in read and node in partition.constants and node not in weights:
            interpreter.env[node] = interpreter.run_node(node)
    return interpreter.env
