"""The base operators of a decoder, through the ctypes client and in examples/decoder.c."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from helpers import ROOT, needs_gpu, normal, run
from infiniop import (
    BAD_DEVICE,
    BAD_PARAM,
    BAD_SHAPE,
    BAD_TYPE,
    GPU,
    assert_rounded,
    both_devices,
    exact,
    f32,
    operate,
    refuses,
    u64,
    with_gaps,
)

import tilework as tw


@both_devices
@pytest.mark.parametrize("shape", [(16, 2048), (3, 5), (1, 1)])
def test_rms_norm(make, on, shape):
    x, y, w = make(*shape), make(*shape), make(shape[1])
    x[0] *= 300  # whose squares are beyond f16
    for out, weight in [(y, w), (y, with_gaps(f32(shape[1]))), (x, w)]:
        expected = F.rms_norm(exact(x), shape[1:], exact(weight), 1e-5)
        operate("RMSNorm", out, x, weight, 1e-5, on=on)
        assert_rounded(out, expected)


@pytest.mark.parametrize("size", [2, 38, 128])
def test_rope(make, size):
    t, positions = make(5, 3, size), np.uint64([9, 1, 0, 1, 4, 1, 4, 1, 7, 1])[::2]
    sin, cos = with_gaps(f32(10, size)), normal(size, 10, seed=1).T
    s, k = (exact(table[positions])[:, None] for table in (sin, cos))
    turned = torch.stack([-exact(t)[..., 1::2], exact(t)[..., ::2]], -1).flatten(2)
    expected = exact(t) * k + turned * s
    operate("RoPE", t, positions, sin, cos)
    assert_rounded(t, expected, 1)
    for beyond in (10, 2**64 - 1):
        positions[-1] = beyond
        refuses(BAD_PARAM, f"pos_ids.* {beyond}", "RoPE", t, positions, sin, cos)


def causal_softmax(scores):
    queries, keys = scores.shape[-2:]
    sees = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
    return scores.masked_fill(~sees, -math.inf).softmax(-1)


@both_devices
@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (3, 20, 45), (2, 1, 70), (32, 20, 512)])
def test_causal_softmax(make, on, shape):
    if on == GPU and shape[0] == 32:
        pytest.skip("too large for the emulator")
    data = make(*shape)
    expected = causal_softmax(exact(data))
    data[(expected == 0).numpy()] = np.nan
    operate("CausalSoftmax", data, on=on)
    assert_rounded(data, expected)
    assert not data[(expected == 0).numpy()].any()


def check_attention(out, q, k, v, k_cache, v_cache, position):
    end, shared = position + q.shape[1], len(q) // len(k)
    k_cache[:, position:] = v_cache[:, position:] = np.nan
    caches = [exact(k_cache), exact(v_cache)]
    caches[0][:, position:end], caches[1][:, position:end] = exact(k), exact(v)
    keys, values = (cache[:, :end].repeat_interleave(shared, 0) for cache in caches)
    expected = causal_softmax(exact(q) @ keys.mT / math.sqrt(q.shape[2])) @ values
    operate("Attention", out, q, k, v, k_cache, v_cache, u64(position))
    assert_rounded(out, expected.transpose(0, 1), 1)
    torch.testing.assert_close(
        [exact(k_cache), exact(v_cache)], caches, rtol=0, atol=0, equal_nan=True
    )


STEPS = [(5, 0), (1, 0), (1, 1), (2, 3), (1, 300), (70, 0), (33, 150)]


@pytest.mark.parametrize(("heads", "groups"), [(4, 2), (16, 2), (3, 3), (21, 1)])
def test_attention(make, heads, groups):
    for tokens, position in STEPS:
        q, k, v = (make(count, tokens, 24) for count in (heads, groups, groups))
        caches = (make(groups, position + tokens + spare, 24) for spare in (0, 5))
        check_attention(make(tokens, heads, 24), q, k, v, *caches, position)


@pytest.mark.parametrize(("tokens", "position"), STEPS)
def test_attention_on_slices_of_one_buffer(dtype, tokens, position):
    rows = normal(tokens, 20, 64, dtype=dtype)
    q, k, v, out = np.split(rows.transpose(1, 0, 2), [8, 10, 12])
    caches = normal(400, 2, 2, 64, dtype=dtype).transpose(1, 2, 0, 3)
    check_attention(out.transpose(1, 0, 2), q, k, v, *caches, position)
    refuses(
        BAD_PARAM,
        "overlap",
        "Attention",
        out.transpose(1, 0, 2),
        q,
        k,
        v,
        caches[0],
        caches[0],
        u64(0),
    )


def sample(logits, *draw):
    result = np.uint64([2**63])
    operate("RandomSample", result, logits, run=[result, logits, *draw])
    return result.item()


@pytest.mark.parametrize("length", [1, 7, 512, 32000])
def test_random_sample(make, length):
    logits, random = make(length), np.random.default_rng(length)
    logits[...] = (exact(logits) * 8).round() / 4  # with many ties
    order = exact(logits).argsort(descending=True, stable=True)
    for draw in [(0.0, 50, 1.0), (0.9, 1, 1.0), (0.9, -1, 1.0), (0.9, 50, 0.0)]:
        assert sample(logits, 0.99, *draw) == order[0]
    for top_p, top_k, temperature in [
        (0.3, 3, 0.5),
        (0.8, 50, 1.0),
        (1.0, 25, 2.0),
        (0.6, 10**9, 1.5),
    ]:
        sums = (exact(logits) / temperature).softmax(0)[order].cumsum(0)
        reaching = min(int((sums < top_p).sum()), length - 1)
        if top_p < 1:  # halfway along an entry, since f32 cannot tell a sum that all but ties
            top_p = (sums + F.pad(sums, (1, -1)))[reaching].item() / 2
        sums = sums[: min(top_k, reaching + 1)]
        middles = (sums + F.pad(sums, (1, -1))) / 2 / sums[-1]
        for place in {0, len(sums) - 1, *random.integers(0, len(sums), 5)}:
            assert sample(logits, middles[place].item(), top_p, top_k, temperature) == order[place]


def test_sampling_among_infinities():
    logits = np.float32([-np.inf, 0, -np.inf, 0])
    assert [sample(logits, draw, 1.0, 4, 1.0) for draw in (0.0, 0.49, 0.5, 1.0)] == [1, 1, 3, 3]
    assert [sample(-logits, draw, 1.0, 4, 1e-30) for draw in (0.2, 0.7)] == [0, 2]


def attention_arguments(heads=4, capacity=9, position=7):
    caches = f32(2, 9, 8), f32(2, capacity, 8)
    return f32(2, heads, 8), f32(heads, 2, 8), f32(2, 2, 8), f32(2, 2, 8), *caches, u64(position)


def test_refusals():
    result, logits, positions = np.uint64([5]), f32(9), np.uint64([0, 1])
    refuses(BAD_SHAPE, "w has shape", "RMSNorm", f32(2, 3), f32(2, 3), f32(2), 1e-5)
    refuses(BAD_TYPE, "w has type", "RMSNorm", f32(2, 1), f32(2, 1), np.float16([1]), 1e-5)
    refuses(BAD_PARAM, "epsilon", "RMSNorm", f32(2, 3), f32(2, 3), f32(3), -1.0)
    refuses(BAD_SHAPE, "D even", "RoPE", f32(2, 1, 3), positions, f32(4, 3), f32(4, 3))
    refuses(BAD_SHAPE, "sin_table", "RoPE", f32(2, 1, 4), positions, f32(4, 2), f32(4, 2))
    refuses(BAD_TYPE, "pos_ids", "RoPE", f32(2, 1, 4), np.int64([0, 1]), f32(4, 4), f32(4, 4))
    refuses(BAD_SHAPE, "L at least S", "CausalSoftmax", f32(3, 2))
    refuses(BAD_SHAPE, "divides", "Attention", *attention_arguments(heads=3))
    refuses(BAD_SHAPE, "v_cache has shape", "Attention", *attention_arguments(capacity=8))
    refuses(BAD_SHAPE, "k_cache has shape", "Attention", *attention_arguments(position=2**64 - 1))
    refuses(BAD_SHAPE, "probs has shape", "RandomSample", result, f32(0))
    refuses(BAD_TYPE, "result has type", "RandomSample", np.int32([0]), logits)
    run = [result, logits, 0.5, 0.9, 3]
    refuses(BAD_PARAM, "temperature", "RandomSample", result, logits, run=[*run, -1.0])
    logits[4] = np.nan
    refuses(BAD_PARAM, "NaN at 4", "RandomSample", result, logits, run=[*run, 1.0])


@needs_gpu
def test_cuda_refuses_what_it_has_no_kernel_for():
    for name, *arguments in [
        ("Attention", *attention_arguments()),
        ("RoPE", f32(1, 1, 2), np.uint64([0]), f32(1, 2), f32(1, 2)),
        ("RandomSample", np.uint64([0]), f32(3)),
    ]:
        refuses(BAD_DEVICE, name, name, *arguments, on=GPU)


def check_decoder(name, prompt, steps, folder):
    """The example's greedy tokens, once their logits have been held to PyTorch's."""
    package = Path(tw._native.__file__).parent
    flags = f"-I{package}/include", f"-L{package}/lib", f"-Wl,-rpath,{package}/lib"
    program, weights, logits = folder / "decoder", folder / "weights", folder / "logits"
    run("cc", ROOT / "examples/decoder.c", *flags, "-ltilework", "-lm", "-o", program)
    run(sys.executable, ROOT / "examples/decoder_weights.py", name, weights)
    tokens = [int(word) for word in run(program, weights, logits, steps, *prompt).split()]
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    with torch.no_grad():
        expected = model(torch.tensor([prompt + tokens[:-1]])).logits[0, len(prompt) - 1 :]
    actual = torch.from_numpy(np.fromfile(logits, np.float32)).view(steps, -1)
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4 * expected.abs().max().item())
    assert tokens == expected.argmax(1).tolist()
    assert "Gather" in run(program, weights, logits, 1, 10**7, status=1)
    assert "weights" in run(program, logits, logits, 1, 0, status=1)
    return tokens


def test_the_example(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 70, "vocab_size": 101, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 6, "num_key_value_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, **heads))
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    model.save_pretrained(tmp_path / "model")
    check_decoder(tmp_path / "model", [5, 99, 0, 17, 17], 12, tmp_path)


@pytest.mark.slow
def test_the_example_with_pretrained_weights(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = check_decoder(name, tokenizer.encode("The capital of France is"), 16, tmp_path)
    assert "Paris" in tokenizer.decode(tokens)
