"""ONNX Runtime's interface, held to ONNX Runtime's own answers."""

import numpy as np
import onnxruntime
import pytest
from helpers import GPU, needs_gpu, normal, parse

import tilework.onnx as ort
from tilework import _native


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
    with pytest.raises(TypeError, match="output_names is 'y'; expected a list"):
        ort.InferenceSession(model).run("y", {"x": normal(2)})
    with pytest.raises(ValueError, match="threads is 100000"):
        ort.InferenceSession(model, ort.SessionOptions(intra_op_num_threads=100_000))
    with pytest.raises(AttributeError):
        ort.SessionOptions().optimized_model_filepath = "a file that would never be written"


def test_names_from_a_generator_and_an_output_that_is_listed_twice():
    outputs = "float[2] y, float[2] z, float[2] y, float[2] x"
    model = parse("y = Relu (x) z = Neg (x)", 17, "float[2] x", outputs).SerializeToString()
    feeds = {"x": np.float32([-1, 2])}

    def results(session):
        runs = [session.run(names, feeds) for names in (None, (n for n in "zyz"))]
        return [each.name for each in session.get_outputs()], [np.stack(r).tolist() for r in runs]

    assert results(ort.InferenceSession(model)) == results(onnxruntime.InferenceSession(model))


def with_defaults():
    inputs = "float[N, 4, 9, 8] x, float[M, 4, 3, 2] w, int64[2] s, float[1] unused"
    weights = {"w": normal(6, 4, 3, 2), "s": [2, -1], "unused": normal(1)}
    return parse("c = Conv (x, w) y = Reshape (c, s)", 17, inputs, **weights)


def test_a_feed_takes_the_place_of_an_initializer():
    model, x = with_defaults().SerializeToString(), normal(2, 4, 9, 8)
    ours, theirs = ort.InferenceSession(model), onnxruntime.InferenceSession(model)
    assert [each.name for each in ours.get_inputs()] == ["x"]
    w, s = normal(3, 4, 3, 2), np.int64([-1, 7])
    for more in ({}, {"w": w}, {"w": -w}, {"s": s, "w": w}, {"unused": x[0, 0, 0, :1]}, {}):
        (y,), (expected,) = (each.run(None, {"x": x, **more}) for each in (ours, theirs))
        np.testing.assert_allclose(y, expected, 1e-5, 1e-5, strict=True)
    session = ort.load(model)
    assert session.run({"x": x, "s": [7, -1]})["y"].shape == (7, 84)
    assert session.profile({"x": x, "w": w})[0].op == "Conv2D"
    with pytest.raises(ValueError, match=r'input "w" has shape \[3, 4, 2, 3\]'):
        session.run({"x": x, "w": w.swapaxes(2, 3)})


def test_only_an_input_with_a_default_can_be_fed_instead():
    model = with_defaults()
    for name in ("x", "c"):
        with pytest.raises(ValueError, match=f"no input '{name}' with a default"):
            _native.Graph(model.SerializeToString(), False, 2**20, ("w", name))
    model.ir_version = 3  # which lists every initializer as an input
    with pytest.raises(ValueError, match='there is no input "s"'):
        ort.load(model).run({"x": normal(2, 4, 9, 8), "s": [7, -1]})


def test_a_feed_never_meets_another_model_than_was_loaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "m.onnx").write_bytes(with_defaults().SerializeToString())
    session, x = ort.load("m.onnx"), normal(2, 4, 9, 8)
    monkeypatch.chdir(tmp_path.parent)
    assert session.run({"x": x, "s": [7, -1]})["y"].shape == (7, 84)
    path.write_bytes(parse("y = Relu (x)").SerializeToString())
    assert session.run({"x": x})["y"].shape == (2, 294)
    with pytest.raises(ValueError, match=r"feeding 'w' .*m\.onnx' has changed or gone"):
        session.run({"x": x, "w": normal(6, 4, 3, 2)})


def test_a_negative_thread_count_is_the_default():
    model, feeds = parse("y = Exp (x)", inputs="float[] x"), {"x": normal(2**20)}
    session = ort.InferenceSession(model, ort.SessionOptions(intra_op_num_threads=-1))
    assert session._session.profile(feeds)[0].plan == ort.load(model).profile(feeds)[0].plan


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
