"""Decoders as ONNX Runtime's model builder and optimum write them, and `tilework generate`."""

import functools
import json
import logging
import re
import runpy
import shutil
import sys
from pydoc_data.topics import topics
from unittest import mock

import helpers
import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from helpers import model_of, normal, python

import onnx
import tilework.onnx
from bench import decoders, language_models
from tilework import cli
from tilework.cli.decoder import Decoder

SMALL = {
    "vocab_size": 259,
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
LONG = {"type": "longrope", "short_factor": [1.0] * 8, "long_factor": [3.0] * 8}
FAMILIES = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {},
    "qwen3": {"head_dim": 32},
    "gemma2": {"head_dim": 32, "sliding_window": 8},
    "phi": {"hidden_size": 192},
    "phi3": {"original_max_position_embeddings": 144, "rope_parameters": LONG},
}
TOKENS = np.random.default_rng(0).integers(3, 259, 150).tolist()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(family, precision, *extra):
        folder = tmp_path_factory.mktemp(family)
        config = transformers.AutoConfig.for_model(family, **SMALL | FAMILIES[family])
        source = language_models.save_seeded(config, folder / "checkpoint")
        arguments = language_models.builder_arguments(source, folder / "built", precision, *extra)
        # The builder turns the root logger up, and gradients off.
        with (
            mock.patch.object(sys, "argv", ["builder", *arguments]),
            mock.patch.object(logging, "basicConfig"),
            torch.enable_grad(),
        ):
            runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
        return folder / "built"

    return build


def step(tokens, past):
    mask = np.ones((len(tokens), past + len(tokens[0])), np.int64)
    return {"input_ids": np.array(tokens), "attention_mask": mask}


def with_plain_caches(engine, folder, steps):
    session = engine.InferenceSession(folder / "model.onnx")
    decoder = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
    caches = {}
    for port in session.get_inputs()[2:]:
        room = 12 if "sliding" in port.shape[2] else 0
        shape = len(steps[0]["input_ids"]), port.shape[1], room, decoder["head_size"]
        caches[port.name] = np.zeros(shape, np.float32)
    names = ["logits", *(name.replace("past_key_values", "present") for name in caches)]
    for inputs in steps:
        logits, *presents = session.run(names, inputs | caches)
        caches = dict(zip(caches, presents, strict=True))
        yield logits


@pytest.mark.parametrize(
    ("family", "precision"), [*((family, "int4") for family in FAMILIES), ("llama", "fp32")]
)
def test_a_family_agrees_with_onnx_runtime(built, family, precision):
    folder = built(family, precision, "accuracy_level=1")
    steps = [step([TOKENS[:140]], 0), *(step([[TOKENS[at]]], at) for at in range(140, 150))]
    session = tilework.onnx.load(folder / "model.onnx")
    state = session.new_state()
    plain = (with_plain_caches(engine, folder, steps) for engine in (tilework.onnx, onnxruntime))
    for inputs, ours, theirs in zip(steps, *plain, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)
        np.testing.assert_allclose(session.run(inputs, state=state)["logits"], theirs, atol=2e-4)
    plans = {node.plan for node in session.profile(step([[5]], 150), state=state)}
    assert any("paged cache" in plan for plan in plans)
    assert not any("plain cache" in plan for plan in plans)


def test_logits_have_the_same_bits_in_a_prompt_as_alone_on_any_threads(built):
    path = built("llama", "int4") / "model.onnx"
    one, three = (tilework.onnx.load(path, threads=threads) for threads in (1, 3))
    whole = one.run(step([TOKENS], 0), state=one.new_state())["logits"]
    state = three.new_state()
    for at, token in enumerate(TOKENS):
        np.testing.assert_array_equal(
            three.run(step([[token]], at), state=state)["logits"][0, 0], whole[0, at]
        )
    operators = [node.op for node in three.profile(step([[5]], 150), state=state)]
    layer = ["RMSNormalization", "MatMulNBits", "GroupQueryAttention", "MatMulNBits"]
    layer += ["RMSNormalization", *["MatMulNBits"] * 3]
    assert operators[-18:] == [*layer, *layer, "RMSNormalization", "MatMulNBits"]


def test_sequences_of_a_batch_differ_in_length(built):
    session = tilework.onnx.load(built("llama", "int4") / "model.onnx")
    state, prompts = session.new_state(), step([TOKENS[:9], TOKENS[20:29]], 0)
    prompts["attention_mask"][1, 4:] = 0
    session.run(prompts, state=state)
    mask = np.pad(prompts["attention_mask"], ((0, 0), (0, 1)), constant_values=1)
    both = session.run({"input_ids": [[7], [8]], "attention_mask": mask}, state=state)["logits"]
    for logits, tokens in zip(both, ([*TOKENS[:9], 7], [*TOKENS[20:24], 8]), strict=True):
        np.testing.assert_array_equal(logits[0], Decoder(session).scores_after(tokens))


def test_a_bad_step_leaves_the_cache(built):
    session = tilework.onnx.load(built("llama", "int4") / "model.onnx")
    decoder = Decoder(session)
    decoder.read(TOKENS[:9])
    for inputs, error, message in [
        (step([[5]], 0), ValueError, "the total length is 1; expected 10"),
        (step([[259]], 9), IndexError, "is 259"),
        (step([[5] * 250], 9), ValueError, "position 256; expected one of the 256"),
    ]:
        with pytest.raises(error, match=message):
            session.run(inputs, state=decoder.state)
    np.testing.assert_array_equal(
        decoder.scores_after([5]), Decoder(session).scores_after([*TOKENS[:9], 5])
    )


def generate(capsys, *arguments, status=0):
    capsys.readouterr()
    assert cli.main(["generate", *map(str, arguments)]) == status
    return capsys.readouterr()


def test_the_command_streams_the_greedy_text_of_a_chat(built, capsys):
    folder = built("llama", "int4")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer.encode("<start>system:Be brief<end><start>user:{{ é }}<end><start>")
    decoder, first = Decoder(tilework.onnx.load(folder / "model.onnx")), len(tokens)
    tokens.append(int(decoder.scores_after(tokens).argmax()))
    while len(tokens) < first + 20:
        tokens.append(int(decoder.scores_after(tokens[-1:]).argmax()))
    out, err = generate(capsys, folder, "{{ é }}", "--system", "Be brief", "--max-tokens", 20)
    assert out[:-1].rstrip("\ufffd") == tokenizer.decode(tokens[first:]).rstrip("\ufffd")
    assert re.search(rf"prompt of {first} tokens .* Then 19 more, at [\d.]+ tokens a second", err)


def test_the_cpp_example_prints_the_greedy_tokens(built):
    path = built("llama", "int4") / "model.onnx"
    decoder, prompt = Decoder(tilework.onnx.load(path)), [int(token) for token in TOKENS[:9]]
    tokens = [int(decoder.scores_after(prompt).argmax())]
    while len(tokens) < 12:
        tokens.append(int(decoder.scores_after(tokens[-1:]).argmax()))
    printed = helpers.run(helpers.example("generate"), path, *map(str, [12, *prompt]))
    assert list(map(int, printed.split())) == tokens


def test_the_command_samples_and_stops_where_the_context_ends(built, capsys):
    run = functools.partial(generate, capsys, built("llama", "int4"), "x" * 240, "--raw")
    texts = [run("--temperature", 2, "--seed", seed).out for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]
    greedy = run()
    assert "Then 16 more" in greedy.err
    assert run("--temperature", 2, "--top-k", 1).out == greedy.out
    assert run("--temperature", 2, "--top-k", 0, "--top-p", 1e-9).out == greedy.out


@pytest.mark.parametrize(
    ("arguments", "missing", "message"),
    [
        (["x" * 300], "", "the prompt has 308 tokens; expected at most 256"),
        (["", "--raw"], "", "the prompt is empty"),
        (["x", "--top-p", 0], "", "--top-p is 0.0"),
        (["x", "--model", "other.onnx"], "", "other.onnx"),
        (["x"], "tokenizer.json", "has no tokenizer.json"),
        (["x"], "model.onnx.data", "is missing"),
    ],
)
def test_the_command_refuses(built, capsys, tmp_path, arguments, missing, message):
    folder = shutil.copytree(
        built("llama", "int4"), tmp_path / "model", ignore=lambda *_: [missing]
    )
    out, err = generate(capsys, folder, *arguments, status=2)
    assert message in err
    assert out == ""


def test_a_session_outlives_its_files(built, tmp_path):
    folder = shutil.copytree(built("llama", "int4"), tmp_path / "model")
    expected = Decoder(tilework.onnx.load(folder / "model.onnx")).scores_after(TOKENS)
    session = tilework.onnx.load(folder / "model.onnx")
    for name in ("model.onnx", "model.onnx.data"):
        (folder / name).write_bytes(b"")
    np.testing.assert_array_equal(Decoder(session).scores_after(TOKENS), expected)


@pytest.fixture(scope="module")
def smol(tmp_path_factory):
    return language_models.build(language_models.smol_snapshot(), tmp_path_factory.mktemp("smol"))


@pytest.mark.slow
def test_perplexity_is_that_of_the_same_weights_in_f64(smol):
    stored = {
        each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(smol).graph.initializer
    }

    def weight(prefix):
        codes, scales = (stored[f"{prefix}.MatMul.weight_{part}"] for part in ("Q4", "scales"))
        values = np.stack([codes & 15, codes >> 4], -1).reshape(*scales.shape, -1) - 8.0
        return torch.from_numpy((values * scales[..., None]).reshape(len(scales), -1))

    source = language_models.smol_snapshot()
    exact = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float64)
    exact.lm_head.weight.data = weight("lm_head")  # the embeddings too
    for index, layer in enumerate(exact.model.layers):
        prefix, heads = f"model.layers.{index}", layer.self_attn
        q, k, v = weight(f"{prefix}.attn.qkv_proj").split([576, 192, 192])
        heads.q_proj.weight.data, heads.k_proj.weight.data, heads.v_proj.weight.data = q, k, v
        heads.o_proj.weight.data = weight(f"{prefix}.attn.o_proj")
        for name in ("gate_proj", "up_proj", "down_proj"):
            getattr(layer.mlp, name).weight.data = weight(f"{prefix}.mlp.{name}")
    text = " ".join((topics["execmodel"] + topics["objects"] + topics["compound"]).split())
    tokens = torch.tensor(transformers.AutoTokenizer.from_pretrained(source).encode(text)[:3072])
    tokens = tokens.view(-1, 512)

    def perplexity(logits):
        scores = torch.as_tensor(logits)[:, :-1].flatten(0, 1)
        return torch.nn.functional.cross_entropy(scores, tokens[:, 1:].flatten()).exp().item()

    session = tilework.onnx.load(smol)
    ours = perplexity(session.run(step(tokens.tolist(), 0), state=session.new_state())["logits"])
    with torch.no_grad():
        expected = perplexity(exact(tokens).logits)
    print(f"perplexity {ours:.3f}, and {expected:.3f} in f64")
    assert expected < 40
    assert ours == pytest.approx(expected, rel=0.005)


@pytest.mark.slow
def test_either_exporters_folder_answers(smol, tmp_path, capsys):
    plain = decoders.export(tmp_path, language_models.SMOL, "text-generation", "model.onnx")
    for path in (smol, plain):
        assert "Paris" in generate(capsys, path.parent, "What is the capital of France?").out
    session = tilework.onnx.load(plain)
    whole, alone = Decoder(session), Decoder(session)
    scores = [alone.scores_after([token]) for token in TOKENS][-1]
    np.testing.assert_allclose(scores, whole.scores_after(TOKENS), atol=1e-3)
    inputs = step([[5]], 150) | {"position_ids": [[150]]}
    nodes = session.profile(inputs, state=alone.state)
    appends = [node for node in nodes if node.op == "Concat" and "self_attn" in node.name]
    assert len(appends) == 60
    assert all(";" not in node.plan for node in appends)


@pytest.mark.slow
def test_a_model_of_4_gb_loads_in_about_its_size(tmp_path):
    depth, layers, x = 16384, 33, normal(1, 16384)
    sizes = f"K={depth}, N={depth}, block_size=256, accuracy_level=4"
    body = " ".join(
        f"y{i} = com.microsoft.MatMulNBits <{sizes}> (x, b{i}, s)" for i in range(layers)
    )
    outputs = " ".join(f"y{i}" for i in range(layers))
    model = model_of(body, outputs, feeds={"x": x}, s=np.ones((depth, 64), np.float32))
    with (tmp_path / "weights").open("wb") as file:
        for i in range(layers):
            tensor = model.graph.initializer.add(name=f"b{i}", data_type=2, dims=[depth, 64, 128])
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": file.tell()}.items():
                tensor.external_data.add(key=key, value=str(value))
            np.full(depth * depth // 2, i, np.uint8).tofile(file)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    printed = python(
        "import numpy as np, tilework.onnx; from pathlib import Path\n"
        f"y = tilework.onnx.load('model.onnx').run({{'x': np.ones((1, {depth}), np.float32)}})\n"
        "print([round(each[0, -1] / 8192) for each in y.values()])\n"
        "print(Path('/proc/self/status').read_text().partition('VmHWM:')[2].split()[0])",
        cwd=tmp_path,
    )
    sums, peak = printed.splitlines()
    assert json.loads(sums) == [i % 16 + i // 16 - 16 for i in range(layers)]
    assert int(peak) * 1024 < 1.1 * (tmp_path / "weights").stat().st_size
    (tmp_path / "weights").unlink()


@pytest.mark.slow
def test_generate_through_torch_compile():
    config = transformers.AutoConfig.for_model("llama", **SMALL)
    model, ids = (
        transformers.AutoModelForCausalLM.from_config(config).eval(),
        torch.tensor([TOKENS[:9]]),
    )
    expected = model.generate(ids, max_new_tokens=12, do_sample=False)
    model.forward = torch.compile(model.forward, backend="tilework")
    assert torch.equal(model.generate(ids, max_new_tokens=12, do_sample=False), expected)
