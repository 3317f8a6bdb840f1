"""A second `forward`, traced by `torch.fx`, in which convolutions absorb the nodes after them.

It reads the model's own modules and parameters, so the model still trains, loads and pickles as it
did. It is never stored.
"""

import operator
import threading
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn

from tilework.torch._conv2d import Bounds, Conv2d
from tilework.torch._fused_calls import fused_conv, packed_linear
from tilework.torch._packing import is_plain_call, runs_on_tilework

_TRACING = threading.Lock()


class Fusing(nn.Module):
    """Comes before the model's own class among the bases of its new one."""

    _traced: "_Traced | None" = None

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if (
            len(arguments) == 1
            and not keywords
            and not self.training
            and _is_inference(arguments[0])
        ):
            traced = self._traced
            if traced is None or not traced.has_the_modules():
                traced = self.retrace()
            if traced.skips_nothing():
                return traced(arguments[0])
        return super().forward(*arguments, **keywords)

    def retrace(self) -> "_Traced":
        """Traces the model again, and forgets every packed filter."""
        for module in self.modules():
            if isinstance(module, Conv2d):
                module.repack()
        traced = self.__dict__["_traced"] = _Traced(self)
        return traced

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        self.__dict__.pop("_traced", None)
        return super()._apply(*arguments, **keywords)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_traced"}


def _is_inference(x: object) -> bool:
    return (
        isinstance(x, Tensor)
        and not torch.is_grad_enabled()
        and is_plain_call(x)
        and runs_on_tilework(x)
        and not torch.jit.is_tracing()
    )


class _Root(nn.Module):
    def __init__(self, model: Fusing) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Any:
        return super(Fusing, self.model).forward(x)


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        hooked = bool(m._forward_hooks or m._forward_pre_hooks)
        return (
            hooked or isinstance(m, nn.Conv2d) or super().is_leaf_module(m, module_qualified_name)
        )


class _Traced:
    def __init__(self, model: Fusing) -> None:
        self._root = _Root(model)
        self._modules = list(model.modules())
        self._children = [(m._modules, dict(m._modules)) for m in self._modules]
        modes = [m.training for m in self._modules]
        with _TRACING:
            try:
                for module in self._modules:
                    module.training = False
                graph = _Tracer().trace(self._root)
            except Exception as error:
                raise ValueError(
                    f"accelerate: fuse=True needs a model that torch.fx can trace: {error}"
                ) from error
            finally:
                for module, mode in zip(self._modules, modes, strict=True):
                    module.training = mode
        for node in list(graph.nodes):
            if node.op == "call_method" and node.target in ("view", "view_as"):
                _let_it_copy(node)
            elif _is_plain_conv(self._module(node)) and len(node.args) == 1:
                self._fuse(node)
            elif type(linear := self._module(node)) is nn.Linear and len(node.args) == 1:
                _replace([node], packed_linear(linear), node.args[0])
        self._forward = type(fx.GraphModule(self._root, graph)).forward

    def __call__(self, x: Tensor) -> Any:
        outputs = self._forward(self._root, x)
        if not x.is_contiguous():
            return outputs
        return torch.utils._pytree.tree_map_only(Tensor, Tensor.contiguous, outputs)

    def has_the_modules(self) -> bool:
        return all(now == then for now, then in self._children)

    def skips_nothing(self) -> bool:
        """Whether no module is training, or has a hook that the fused calls might bypass."""
        everywhere = nn.modules.module
        if everywhere._global_forward_hooks or everywhere._global_forward_pre_hooks:
            return False
        return not any(
            m.training or m._forward_hooks or m._forward_pre_hooks for m in self._modules[1:]
        )

    def _module(self, node: fx.Node) -> nn.Module | None:
        """The module that the node calls, unless it has been given a `forward` of its own."""
        module = self._root.get_submodule(str(node.target)) if node.op == "call_module" else None
        return None if module is None or "forward" in vars(module) else module

    def _bounds(self, node: fx.Node) -> Bounds | None:
        module = self._module(node)
        if type(module) is nn.ReLU or (
            module is None and node.target in (F.relu, torch.relu, "relu")
        ):
            return 0, None
        if isinstance(module, nn.Hardtanh):  # ReLU6 too
            return module.min_val, module.max_val
        return (0, 6) if node.target is F.relu6 else None

    def _fuse(self, conv: fx.Node) -> None:
        chain = [conv]

        # Only the very next node joins, so that no edit in place can come between.
        def follower() -> fx.Node | None:
            return chain[-1].next if list(chain[-1].users) == [chain[-1].next] else None

        norm = residual = bounds = None
        if (node := follower()) and type(self._module(node)) is nn.BatchNorm2d:
            norm = self._module(node)
            chain.append(node)
        if (node := follower()) and node.target in (operator.add, torch.add) and not node.kwargs:
            others = [term for term in node.args if term is not chain[-1]]
            if len(others) == 1:
                residual = others[0]
                chain.append(node)
        if (node := follower()) and (bounds := self._bounds(node)):
            chain.append(node)

        call = fused_conv(self._root.get_submodule(str(conv.target)), norm, bounds)
        _replace(chain, call, conv.args[0], residual)


def _is_plain_conv(module: object) -> bool:
    return (
        isinstance(module, Conv2d)
        and type(module).forward is nn.Conv2d.forward
        and type(module)._conv_forward is Conv2d._conv_forward
    )


def _replace(chain: list[fx.Node], call: Callable[..., Tensor], *arguments: Any) -> None:
    graph = chain[0].graph
    with graph.inserting_before(chain[0]):
        chain[-1].replace_all_uses_with(graph.call_function(call, arguments))
    for link in reversed(chain):
        graph.erase_node(link)


def _let_it_copy(view: fx.Node) -> None:
    """A view of a contiguous image may be impossible of a channels-last one."""
    if not any(isinstance(each, torch.dtype) for each in view.args):
        view.target = str(view.target).replace("view", "reshape")
