"""ONNX Runtime's interface, held to ONNX Runtime's own answers."""

import numpy as np
import onnxruntime
import pytest
from helpers import GPU, needs_gpu, normal, parse

import tilework.onnx as ort


def script(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    session = ort.InferenceSession(model, sess_options=options, providers=providers)
    feeds, meta = {"x": normal(2, 3, 4), "k": np.int64([2])}, session.get_modelmeta()
    return [
        [
            (each.name, each.type, each.shape)
            for each in session.get_inputs() + session.get_outputs()
        ],
        [
            [y.tolist() for y in session.run(names, feeds)]
            for names in (None, [], ["i"], ["i", "y"])
        ],
        [
            meta.custom_metadata_map,
            meta.producer_name,
            meta.graph_name,
            meta.version,
            meta.description,
        ],
        session.get_providers(),
    ]


def test_a_script_changes_only_its_import():
    outputs = "double[batch, 3, top] y, int64[batch, 3, top] i"
    model = parse(
        "v, i = TopK (x, k) y = Cast <to = 11> (v)", 17, "float[batch, 3, ?] x, int64[1] k", outputs
    )
    model.producer_name, model.model_version, model.doc_string = "someone", 7, "说明"
    model.metadata_props.add(key="characters", value="a\n\0\n字")
    assert script(ort, model.SerializeToString()) == script(onnxruntime, model.SerializeToString())


def test_refusals():
    model = parse("y = Relu (x)", inputs="float[2] x")
    with pytest.raises(ValueError, match=r"no output 'z'; expected one of \['y'\]"):
        ort.InferenceSession(model).run(["z"], {"x": normal(2)})
    with pytest.raises(ValueError, match="threads is -1"):
        ort.InferenceSession(model, ort.SessionOptions(intra_op_num_threads=-1))
    with pytest.raises(AttributeError):
        ort.SessionOptions().optimized_model_filepath = "a file that would never be written"


def test_the_thread_count_is_honoured():
    for threads, plan in ((1, "on 1 thread"), (3, "on 3 threads")):
        session = ort.InferenceSession(
            parse("y = Exp (x)", inputs="float[] x"),
            ort.SessionOptions(intra_op_num_threads=threads),
        )
        assert session._session.profile({"x": normal(2**20)})[0].plan.endswith(plan)


@pytest.mark.parametrize("body", ["y = Neg (x)", "y = Sin (x)"])
@pytest.mark.parametrize(
    "has_gpu", [False, pytest.param(True, marks=needs_gpu)], ids=["cpu", "cuda"]
)
def test_the_first_provider_that_can_run_it(body, has_gpu):
    wanted = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    options = [{}, {"device_id": 0 if has_gpu else 99}, {}]
    session = ort.InferenceSession(parse(body, inputs="float[1] x"), None, wanted, options)
    assert session.get_providers() == wanted[1 if has_gpu and "Neg" in body else 2 :]
    assert session.run(None, {"x": np.float32([0])})[0] == 0
    assert ort.get_available_providers() == wanted[1 if GPU else 2 :]
    assert ort.get_device() == ("GPU" if GPU else "CPU")
