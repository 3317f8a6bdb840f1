"""The interface of ONNX's own backend tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx.backend import base

import onnx
from tilework._runtime import devices
from tilework._session import Session
from tilework.onnx._model import load


class _Prepared(base.BackendRep):
    def __init__(self, session: Session, outputs: list[str]) -> None:
        self.session = session
        self._outputs = outputs  # which may name one twice

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(self.session.inputs):
                raise ValueError(
                    f"there are {len(arrays)} inputs; expected {len(self.session.inputs)}"
                )
            inputs = dict(zip(self.session.inputs, arrays, strict=True))
        outputs = self.session.run(inputs)
        return base.namedtupledict("Outputs", self._outputs)(*(outputs[n] for n in self._outputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return {"CPU": "cpu", "CUDA": "cuda:0"}.get(device, device.lower()) in devices()

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> _Prepared:
        known = kwargs.keys() & {"memory_limit", "threads", "algorithm"}
        session = load(model, device.lower(), **{name: kwargs[name] for name in known})
        return _Prepared(session, [output.name for output in model.graph.output])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        helper = onnx.helper
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        graph = helper.make_graph([node], "node", declared, outputs)
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device).run(arrays)
