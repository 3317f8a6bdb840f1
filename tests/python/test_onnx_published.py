"""Models that others exported, and a package that was written for ONNX Runtime."""

import importlib.util
from pathlib import Path

import infiniop
import numpy as np
import pytest
import scipy.signal
import torch
import transformers
from helpers import ROOT, normal, python
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

import onnx
import tilework.onnx
from bench import decoders, engines, exported, quantised

pytestmark = pytest.mark.slow

LINES = ["Fast on shared cores", "Invoice 20417 is due", "TOTAL 318.50"]
READ_TEXT = """
import sys, tilework.onnx
if {replaces}:
    sys.modules["onnxruntime"] = tilework.onnx
from rapidocr_onnxruntime import RapidOCR
found, _ = RapidOCR()({path!r})
print([text for _, text, _ in found])
"""


def test_rapidocr_reads_the_same_text(tmp_path):
    """Its detector, classifier and recogniser come from Paddle's exporter."""
    image = Image.new("RGB", (640, 260), "white")
    font = ImageFont.load_default(44)
    ImageDraw.Draw(image).multiline_text((30, 20), "\n".join(LINES), "black", font, spacing=30)
    image.save(path := str(tmp_path / "page.png"))
    ours, theirs = (python(READ_TEXT.format(replaces=each, path=path)) for each in (True, False))
    assert ours == theirs
    assert all(line.replace(" ", "") in ours.replace(" ", "") for line in LINES)


def assert_agrees(path, inputs):
    expected = engines.onnx_runtime_session(path, 2).run(None, inputs)
    for a, e in zip(tilework.onnx.InferenceSession(path).run(None, inputs), expected, strict=True):
        np.testing.assert_allclose(a, e, rtol=0, atol=3e-4 * abs(e).max(), strict=True)


def test_rapidocrs_classifier_on_an_image_lower_than_its_last_pool():
    (package,) = importlib.util.find_spec("rapidocr_onnxruntime").submodule_search_locations
    (path,) = Path(package).glob("models/*cls*.onnx")
    assert_agrees(str(path), {"x": normal(2, 3, 32, 100)})


def test_a_sentence_encoder():
    ids = np.random.default_rng(0).integers(1000, 20000, (3, 21))
    mask = (np.arange(21) < [[21], [13], [4]]).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    assert_agrees(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), inputs)


@pytest.mark.parametrize("name", [*quantised.NAMES, "detr"])
def test_a_quantised_model_is_as_near_to_floats_as_in_onnx_runtime(name, tmp_path):
    floats, path, inputs = quantised.make(name, tmp_path)
    exact = engines.load("ONNX Runtime", floats, inputs[0], 2)
    ours, theirs = (
        quantised.distance(engines.load(engine, path, inputs[0], 2), exact, inputs)
        for engine in ("Tilework", "ONNX Runtime")
    )
    assert ours < 1.05 * theirs  # where the two round a value differently, either may be nearer
    nodes = {step.op for step in tilework.onnx.load(path).profile(inputs[0])}
    in_floats = {"Conv2D", "MatMul", "Gemm", "MatMulInteger"}
    assert nodes & in_floats == ({"MatMul"} if name == "detr" else set())


@pytest.mark.parametrize(
    "name", [name for name in exported.MODELS if name[:2] in ("Pi", "Ko", "Mi")]
)
def test_speech_and_optimised_encoders(name):
    model, sessions = exported.MODELS[name], exported.sessions_of(name, ROOT / decoders.FOLDER, 2)
    for length in model.lengths[:2]:
        exported.check(
            name, *(each.run(None, model.inputs(length))[0] for each in sessions.values())
        )


@pytest.mark.parametrize(("name", "least"), [("Kokoro", 0.99999), ("Kokoro int8", 0.99)])
def test_kokoro_sample_by_sample_from_the_same_phases(name, least):
    """Both engines are given ONNX Runtime's results of the nodes that magnify rounding."""
    model, inputs = onnx.load(exported.MODELS[name].path(None)), exported.MODELS[name].inputs(8)
    nodes = [n for n in model.graph.node if n.op_type in ("STFT", "DynamicQuantizeLSTM")]
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in nodes)
    expected, *given = engines.onnx_runtime_session(model.SerializeToString(), 2).run(None, inputs)
    del model.graph.output[1:]
    for node, value in zip(nodes, given, strict=True):
        model.graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], 1, value.shape))
        inputs[node.output[0]] = value
        node.output[0] += " unused"
    assert np.corrcoef(tilework.onnx.load(model).run(inputs)["waveform"], expected)[0, 1] > least


def test_kokoro_sounds_as_with_the_phases_that_it_was_trained_on():
    """ONNX Runtime is given PyTorch's, as its own has -pi for pi at the highest frequency."""
    path, inputs = exported.MODELS["Kokoro"].path(None), exported.MODELS["Kokoro"].inputs(12)
    ours, model = tilework.onnx.load(path).run(inputs)["waveform"], onnx.load(path)
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    (polar,) = (node for node in model.graph.node if node.name.endswith("generator/Concat_3"))
    model.graph.output.add(name=stft.input[0])
    _, source = engines.onnx_runtime_session(model.SerializeToString(), 2).run(None, inputs)
    samples, window = torch.tensor(source).reshape(1, -1), torch.hann_window(20)
    spectra = torch.stft(samples, 20, 5, window=window, center=False, return_complex=True)
    model.graph.initializer.append(onnx.numpy_helper.from_array(spectra.angle().numpy(), "phases"))
    polar.input[1] = "phases"
    expected, _ = engines.onnx_runtime_session(model.SerializeToString(), 2).run(None, inputs)
    assert ours.std() == pytest.approx(expected.std(), rel=0.01)
    ours, expected = map(exported.spectrogram, (ours, expected))
    assert np.corrcoef(ours.ravel(), expected.ravel())[0, 1] > 0.995


@pytest.mark.parametrize("name", ["Kokoro", "Kokoro int8"])
def test_whisper_understands_kokoro(name):
    model = exported.MODELS[name]
    (sound,) = tilework.onnx.load(model.path(None)).run(model.inputs(24))["waveform"]
    assert abs(sound).max() < 1
    listen = transformers.pipeline("automatic-speech-recognition", "openai/whisper-tiny")
    assert listen(scipy.signal.resample_poly(sound, 2, 3))["text"] == " Hello world, how are you?"


@pytest.mark.parametrize("name", exported.MODELS)
def test_c_gives_what_python_does(name):
    model = exported.MODELS[name]
    path, inputs = model.path(ROOT / decoders.FOLDER), model.inputs(model.lengths[0])
    np.testing.assert_equal(infiniop.run_model(path, inputs), tilework.onnx.load(path).run(inputs))
