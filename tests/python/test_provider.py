"""Tilework inside the real ONNX Runtime. The patch is for a process, so its tests start one."""

import functools
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
from helpers import ROOT, normal, parse, python, run
from onnx.backend.test.runner import Runner
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from packaging.version import Version
from test_onnx_backend import CASES, RANDOM, arrays, flattened

import onnx
import tilework.onnx
from bench import decoders, engines, exported, programs

NAME, CPU = tilework.onnx.get_ep_name(), "CPUExecutionProvider"


def inside(model, threads=0, **options):
    engines.register_provider()
    settings = ort.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return ort.InferenceSession(source, settings, [(NAME, options), CPU], enable_fallback=0)


def plain(model):
    settings = ort.SessionOptions()
    # Or it would round the activations of a product by a dequantised weight.
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    return ort.InferenceSession(model.SerializeToString(), settings)


@pytest.fixture
def explained(capfd):
    """Checks a model against plain ONNX Runtime, and gives what the provider said of it."""

    def check(model, feeds):
        found = inside(model, explain=1).run(None, feeds)
        for y, expected in zip(
            flattened(found), flattened(plain(model).run(None, feeds)), strict=True
        ):
            np.testing.assert_allclose(y, expected, atol=1e-4, strict=True)
        return capfd.readouterr().err

    return check


def passes(make, case):
    inputs, expected = (arrays(values) for values in case.data_sets[0])
    session = make(case.model)
    found = session.run(
        None, dict(zip((x.name for x in case.model.graph.input), inputs, strict=True))
    )
    Runner.assert_similar_outputs(flattened(expected), flattened(found), case.rtol, case.atol)


def test_it_passes_every_node_case_that_onnx_runtime_passes():
    count, failures = 0, {}
    for case in CASES:
        try:
            passes(plain, case)
        except Exception:
            continue
        count += 1
        try:
            re.search(RANDOM, case.name) or passes(functools.partial(inside, threads=1), case)
        except Exception as error:
            failures[case.name] = str(error)[:200]
    assert count > 1500
    assert not failures


W = {"w": normal(80, 80) / 9, "v": normal(80, 80, seed=1) / 9}
ML = onnx.helper.make_opsetid("ai.onnx.ml", 1)
FOREIGN = "ai.onnx.ml.Scaler <offset=[1.0], scale=[2.0]>"


def model_with(body, inputs="float[N, 80] x", outputs="float[] y", **weights):
    model = parse(body, 17, inputs, outputs, **weights)
    for output in model.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    model.opset_import.append(ML)
    return model


def test_it_takes_what_lies_around_a_node_that_it_lacks(explained):
    body = f"a = MatMul (x, w)  b = {FOREIGN} (a)  c = Add (a, b)"
    body += f"  d = MatMul (c, v)  e = {FOREIGN} (d)  y = Neg (e)"
    report = explained(model_with(body, **W), {"x": normal(3, 80)})
    assert "3 of the 6 nodes" in report
    assert "in 2 parts" in report
    assert "Tilework lacks the operator 'ai.onnx.ml.Scaler'" in report
    assert re.search("Neg.*too little work", report)


def test_a_large_table_stays_in_its_file_and_light_nodes_join_a_later_part(tmp_path, capfd):
    table, w, ids, x = normal(53000, 80), W["w"], np.array([52999, 0, -7]), normal(3, 80)
    body = "n = Neg (x)  rows = Gather (table, ids)  h = Add (n, rows)  y = MatMul (h, w)"
    model = model_with(body, "float[N, 80] x, int64[N] ids", table=table, w=w)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    (y,) = inside(tmp_path / "model.onnx", explain=1).run(None, {"x": x, "ids": ids})
    np.testing.assert_allclose(y, (table[ids] - x) @ w, atol=1e-4)
    assert re.search("3 of the 4.*1 part\n.*Gather.*stay in the file", capfd.readouterr().err)


def test_a_dequantised_weight_stays_with_its_product(explained):
    body = (
        f"b = {FOREIGN} (x)  w = DequantizeLinear (q, scale)  c = MatMul (b, w)  y = MatMul (c, v)"
    )
    model = model_with(body, q=np.int8(normal(80, 80) * 30), scale=np.float32(0.003), v=W["v"])
    assert re.findall("ONNX Runtime runs (\\w+)", explained(model, {"x": normal(3, 80)})) == [
        "Scaler"
    ]


def looping(step):
    body = f"""y = Loop (n, "", x)
        <body = t (int64 i, bool go, float[N, 80] a) => (bool goes, float[N, 80] b) {{
                   goes = Identity (go)  c = MatMul (a, w)  b = {step} (c) }}>"""
    return model_with(body, "float[N, 80] x, int64 n", w=W["w"])


def test_a_loop_is_taken_whole_or_else_in_parts(explained):
    feeds = {"x": normal(3, 80), "n": np.array(3)}
    assert re.findall(r"runs (\d+) of the (\d+)", explained(looping("Tanh"), feeds)) == [("1", "1")]
    assert re.search(r"runs [12] of.*'t', in 1 part", explained(looping(FOREIGN), feeds))


def test_a_sequence_never_passes_between_the_two(explained):
    body = "a = MatMul (x, w)  y = SplitToSequence (a)"
    report = explained(
        model_with(body, outputs="seq(float[1, 80]) y", w=W["w"]), {"x": normal(3, 80)}
    )
    assert re.search("1 of the 2.*\n.*SplitToSequence.*would pass between", report)


def test_an_initializer_that_is_fed_is_no_constant(explained):
    model = model_with("y = MatMul (x, w)", "float[N, 80] x, float[80, 80] w", w=W["w"])
    for feeds in ({}, {"w": W["v"]}):
        assert "1 of the 1" in explained(model, {"x": normal(3, 80)} | feeds)


@pytest.mark.parametrize("source", ["path", "bytes and a folder", "memory"])
def test_weights_in_another_file_are_those_that_onnx_runtime_would_read(tmp_path, source):
    x, a, b = normal(2, 40), normal(40, 50), normal(50, 60)
    model, path = (
        parse("h = MatMul (x, a) y = MatMul (h, b)", 17, "float[2, 40] x", a=a, b=b),
        tmp_path / "model.onnx",
    )
    onnx.save(model, path, save_as_external_data=True, location="weights")
    settings = ort.SessionOptions()
    if source == "bytes and a folder":
        key = "session.model_external_initializers_file_folder_path"
        settings.add_session_config_entry(key, str(tmp_path))
        path = path.read_bytes()
    elif source == "memory":
        b = -b
        value = ort.OrtValue.ortvalue_from_numpy(b)
        settings.add_external_initializers(["b"], [value])
    providers = [engines.register_provider(), CPU]
    session = ort.InferenceSession(path, settings, providers, enable_fallback=0)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], x @ a @ b, atol=1e-3)


def test_an_error_is_onnx_runtimes_and_spoils_nothing():
    session = inside(model_with("a = Gather (w, x)  y = MatMul (a, v)", "int64[N] x", **W))
    with pytest.raises(InvalidArgument, match=r"\(Gather\).*is 80; expected it in"):
        session.run(None, {"x": np.array([80])})
    np.testing.assert_allclose(
        session.run(None, {"x": np.array([7])})[0], W["w"][7:8] @ W["v"], atol=1e-5
    )


def test_a_bad_option_is_refused():
    with pytest.raises(Exception, match="explain is 'yes'; expected 0 to"):
        inside(looping("Tanh"), explain="yes")


@pytest.mark.parametrize("engine", [ort, tilework.onnx])
def test_terminate_stops_an_endless_run(engine):
    model = looping("Tanh")
    session = inside(model) if engine is ort else engine.InferenceSession(model)
    options = engine.RunOptions()
    timer = threading.Timer(0.05, setattr, [options, "terminate", True])
    timer.start()
    with pytest.raises(Fail if engine is ort else engine.Fail, match="terminate flag"):
        session.run(None, {"x": normal(3, 80), "n": np.array(2**62)}, options)
    options.terminate = False
    assert session.run(None, {"x": normal(3, 80), "n": np.array(2)}, options)[0].shape == (3, 80)


def test_an_output_may_be_bound_over_an_input():
    x = normal(500, 80)
    session, shared = (
        inside(model_with("y = MatMul (x, w)", w=W["w"])),
        ort.OrtValue.ortvalue_from_numpy(x.copy()),
    )
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", shared)
    binding.bind_ortvalue_output("y", shared)
    session.run_with_iobinding(binding)
    np.testing.assert_allclose(shared.numpy(), x @ W["w"], atol=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
def test_it_runs_on_the_sessions_threads_and_starts_none(threads):
    model, feeds = model_with("a = MatMul (x, w)  y = MatMul (a, v)", **W), {"x": normal(4000, 80)}
    alone = tilework.onnx.load(model, threads=1).run(feeds)["y"]
    before = {task.name for task in Path("/proc/self/task").iterdir()}
    session = inside(model, threads)
    np.testing.assert_array_equal(session.run(None, feeds)[0], alone)
    assert len({task.name for task in Path("/proc/self/task").iterdir()} - before) == threads - 1
    with ThreadPoolExecutor(4) as pool:
        assert all(
            np.array_equal(y, alone) for (y,) in pool.map(session.run, [None] * 12, [feeds] * 12)
        )


@pytest.mark.parametrize("name", ["Keras GRU", "EmbeddingBag", "repeat_interleave"])
def test_what_exporters_write_as_a_loop(name, tmp_path, explained):
    model = exported.MODELS[name]
    assert "ONNX Runtime runs" not in explained(onnx.load(model.path(tmp_path)), model.inputs(9))


@pytest.fixture
def path(tmp_path):
    weights = np.float32([[1, 2], [3, 4], [5, 6], [7, 9]])
    onnx.save(
        model_with("y = MatMul (x, w)", "float[N, 4] x", w=weights), path := tmp_path / "model.onnx"
    )
    return path


def test_the_patch_reaches_every_way_to_ask_for_the_cpu(path):
    code = f"""
import onnxruntime, tilework.onnx
from onnxruntime import InferenceSession
class Own(InferenceSession): pass
tilework.onnx.patch_onnxruntime()
tilework.onnx.patch_onnxruntime()
path, cpu, other = {str(path)!r}, {CPU!r}, "AzureExecutionProvider"
saving = onnxruntime.SessionOptions()
saving.optimized_model_filepath = path + ".optimised"
again = Own(path)
again.set_providers([cpu])
for session in (
    InferenceSession(path), again, InferenceSession(path, None, [cpu], [{{}}]),
    InferenceSession(path, providers=[(cpu, {{}})]), InferenceSession(path, providers=[other, cpu]),
    InferenceSession(path, saving),
):
    print(*(name[0] for name in session.get_providers()), sep="", end=" ")
"""
    assert python(code).endswith("TC TC TC TC ATC C ")


def test_an_old_onnx_runtime_is_told_the_version_needed(monkeypatch):
    monkeypatch.setattr(ort, "__version__", "1.9.1")
    with pytest.raises(ImportError, match=r"is 1\.9\.1; expected 1\.26 or later"):
        tilework.onnx.patch_onnxruntime()


def test_exec_runs_a_script_as_python_would(path, tmp_path):
    (tmp_path / "beside.py").write_text("import onnxruntime")
    (script := tmp_path / "script.py").write_text(
        "import sys, beside\n"
        "print(__name__, sys.argv[2:], "
        "beside.onnxruntime.InferenceSession(sys.argv[1]).get_providers())\n"
        "raise ValueError('its own')"
    )
    command = [sys.executable, "-m", "tilework", "exec", "--explain"]
    printed = run(*command, script, path, "--help", status=1)
    for words in ("Tilework runs 1 of", f"__main__ ['--help'] ['{NAME}',", "ValueError: its own"):
        assert words in printed
    assert "No such file" in run(*command, tmp_path / "missing.py", status=2)


def test_a_c_program_on_onnx_runtimes_own_interface(path, tmp_path):
    cache = (ROOT / "build/provider/CMakeCache.txt").read_text()
    headers = re.search("ONNXRUNTIME_HEADERS:PATH=(.*)", cache)[1]
    (library,) = Path(ort.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    run(
        "cc",
        "-Wall",
        "-Werror",
        f"-I{headers}",
        ROOT / "provider/example/main.c",
        library,
        "-o",
        tmp_path / "main",
    )
    printed = run(
        tmp_path / "main", tilework.onnx.get_library_path(), path, LD_LIBRARY_PATH=str(tmp_path)
    )
    assert re.fullmatch("(?s).*Tilework runs 1 of the 1 nodes.*\n-18\n-24\n", printed)


def test_the_names_that_packages_use_without_onnx_runtime(path):
    ours = tilework.onnx
    ours.disable_telemetry_events()
    options, running = ours.SessionOptions(), ours.RunOptions()
    options.add_free_dimension_override_by_name("N", 3)
    running.add_run_config_entry("key", "value")
    session = ours.InferenceSession(path, options)
    session.disable_fallback()
    session.set_providers([CPU])
    assert session.get_inputs()[0].shape == [3, 4]
    assert session.get_provider_options() == {CPU: {}}
    assert running.get_run_config_entry("key") == "value"
    assert Version(ours.__version__) > Version("1.26")
    for error, call in {
        ours.InvalidArgument: lambda: session.run(None, {"x": np.ones((3, 4), int)}),
        ours.NoSuchFile: lambda: ours.InferenceSession(path.with_name("missing")),
        ours.InvalidProtobuf: lambda: ours.InferenceSession(path.read_bytes()[:40]),
        ours.InvalidGraph: lambda: ours.InferenceSession(parse("y = Neg (z)")),
        ours.NotImplemented: lambda: ours.InferenceSession(parse("y = Nonesuch (x)")),
    }.items():
        with pytest.raises(error):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("name", programs.NAMES)
def test_an_unedited_program_gives_the_same_results(name):
    programs.compare(name, ROOT / decoders.FOLDER, rounds=1)


PIPELINE = """
import numpy as np, onnxruntime, skl2onnx
from sklearn import datasets, neural_network, pipeline, preprocessing
x, labels = datasets.load_digits(return_X_y=True)
x = np.float32(x)
classifier = neural_network.MLPClassifier(random_state=0)
model = pipeline.make_pipeline(preprocessing.StandardScaler(), classifier)
exported = skl2onnx.to_onnx(model.fit(x, labels), x[:1])
session = onnxruntime.InferenceSession(exported.SerializeToString())
found, chances = session.run(None, {"X": x})
assert (found == model.predict(x)).all()
assert np.allclose([list(row.values()) for row in chances], model.predict_proba(x), atol=1e-5)
"""


@pytest.mark.slow
def test_a_scikit_learn_pipeline(tmp_path):
    (script := tmp_path / "digits.py").write_text(PIPELINE)
    settings = programs.environment(ROOT / decoders.FOLDER)
    report = run(sys.executable, "-m", "tilework", "exec", "--explain", script, **settings)
    left = set(re.findall(r"ONNX Runtime runs (\w+)", report))
    assert {"Scaler", "ZipMap"} <= left
    assert not left & {"MatMul", "Gemm", "Relu", "Softmax"}
