"""The operators of com.microsoft that decoders have, beside ONNX Runtime's."""

import ctypes

import numpy as np
import onnxruntime
import pytest
from helpers import model_of, normal
from infiniop import BAD_PARAM, operate, refuses

import tilework as tw
import tilework.onnx

HEADS, KV_HEADS, SIZE = 6, 2, 32
ANGLES = normal(400, SIZE // 2)
TABLES = {"cos": np.cos(ANGLES), "sin": np.sin(ANGLES)}
GQA_INPUTS = [
    "q",
    "k",
    "v",
    "past_k",
    "past_v",
    "last",
    "total",
    "cos",
    "sin",
    "positions",
    "bias",
    "sinks",
    "_",
    "_",
    "_",
    "_",
    "counts",
]


def run_both(body, outputs, feeds):
    model = model_of(body, outputs, feeds=feeds).SerializeToString()
    return [e.InferenceSession(model).run(None, feeds) for e in (tilework.onnx, onnxruntime)]


def agree(body, outputs, feeds):
    for ours, theirs in zip(*run_both(body, outputs, feeds), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, atol=2e-5 if ours.itemsize == 4 else 6e-3)


def call(op, attributes, names, feeds, outputs="y"):
    inputs = ", ".join(name if name in feeds else '""' for name in names)
    return f"{outputs} = com.microsoft.{op} <{attributes}> ({inputs})".replace("<>", "")


def gqa(attributes, feeds):
    attributes = f"num_heads={HEADS}, kv_num_heads={KV_HEADS}" + f", {attributes}" * bool(
        attributes
    )
    return call("GroupQueryAttention", attributes, GQA_INPUTS, feeds, "y, keys, values")


def gqa_feeds(tokens, lengths, capacity, **more):
    """`lengths` include the new tokens."""
    batch = len(lengths)
    return {
        "q": normal(batch, tokens, HEADS * SIZE),
        "k": normal(batch, tokens, KV_HEADS * SIZE, seed=1),
        "v": normal(batch, tokens, KV_HEADS * SIZE, seed=2),
        "past_k": normal(batch, KV_HEADS, capacity, SIZE, seed=3),
        "past_v": normal(batch, KV_HEADS, capacity, SIZE, seed=4),
        "last": np.int32(lengths) - 1,
        "total": np.array(max(*lengths, tokens), np.int32),
        **more,
    }


STEPS = {
    "prompt": (150, [150], 0),
    "padded prompts": (20, [20, 7], 0),
    "token": (1, [301], 300),
    "uneven tokens": (1, [140, 3, 128], 139),
    "chunk": (9, [135], 126),
    "spare capacity": (1, [31, 17], 64),
}


@pytest.mark.parametrize(("tokens", "lengths", "capacity"), STEPS.values(), ids=STEPS)
@pytest.mark.parametrize(
    ("attributes", "more"),
    [
        ("", {}),
        ("do_rotary=1, scale=0.3", TABLES),
        ("do_rotary=1, rotary_interleaved=1", {k: v[:, :8].copy() for k, v in TABLES.items()}),
        ("do_rotary=0, causal=0", {}),
        ("local_window_size=5, softcap=1.5", {}),
        ("smooth_softmax=1", {}),
        ("softcap=2.0", {"bias": (1, HEADS)}),
        ("local_window_size=130", {"sinks": 2 * normal(HEADS), "bias": (-1, 1)}),
        ("do_rotary=1", {**TABLES, "positions": None}),
        ("do_rotary=1", {**TABLES, "k": None}),
    ],
)
def test_group_query_attention(attributes, more, tokens, lengths, capacity):
    feeds = gqa_feeds(tokens, lengths, capacity)
    if "bias" in more:
        batch, heads = (len(lengths) if n < 0 else n for n in more["bias"])
        more = more | {"bias": normal(batch, heads, tokens, max(lengths))}
    if "positions" in more:
        more = more | {"positions": 7 + 2 * np.arange(len(lengths) * tokens).reshape(-1, tokens)}
    if "k" in more:
        more = TABLES | {"q": np.concatenate([feeds["q"], feeds.pop("k"), feeds.pop("v")], -1)}
    feeds |= more
    ours, theirs = run_both(gqa(attributes, feeds), "y keys values", feeds)
    assert [each.shape for each in ours] == [each.shape for each in theirs]
    for index, length in enumerate(lengths):  # padding has no defined result
        for mine, other in zip(ours, theirs, strict=True):
            live = index, ..., slice(length), slice(None)
            np.testing.assert_allclose(mine[live], other[live], atol=2e-5)


def test_group_query_attention_in_f16_and_without_a_past():
    feeds = gqa_feeds(40, [40], 0, **TABLES)
    feeds = {k: v.astype(np.float16) if v.dtype == np.float32 else v for k, v in feeds.items()}
    del feeds["past_k"], feeds["past_v"]
    agree(gqa("do_rotary=1", feeds), "y keys values", feeds)


def test_chunks_of_uneven_lengths():
    feeds = gqa_feeds(6, [20, 9, 12], 30, counts=np.int32([6, 2, 0]), **TABLES)
    ours, theirs = run_both(gqa("do_rotary=1", feeds), "y keys values", feeds)
    for index, (length, count) in enumerate([(20, 6), (9, 2), (12, 0)]):
        np.testing.assert_allclose(ours[0][index, :count], theirs[0][index, :count], atol=2e-5)
        np.testing.assert_allclose(
            ours[1][index, :, :length], theirs[1][index, :, :length], atol=2e-6
        )


@pytest.mark.parametrize("capacity", [8, 11])
@pytest.mark.parametrize(
    ("tokens", "length"), [(5, 5), (30, 30), (1, 9), (1, 12), (1, 47), (13, 40)]
)
def test_a_sliding_cache(tokens, length, capacity):
    feeds = gqa_feeds(tokens, [length], capacity, bias=normal(1, 1, tokens, length), **TABLES)
    body = gqa("do_rotary=1, local_window_size=8, sliding_window_cache=1", feeds)
    ours, theirs = run_both(body, "y keys values", feeds)
    np.testing.assert_allclose(ours[0], theirs[0], atol=2e-5)
    for mine, other in zip(ours[1:], theirs[1:], strict=True):
        live = ..., slice(min(length, 8)), slice(None)
        np.testing.assert_allclose(mine[live], other[live], atol=2e-6)


def test_heads_with_their_own_norms():
    feeds = gqa_feeds(7, [12], 5, **TABLES)
    norms = {"q_norm": normal(SIZE), "k_norm": normal(SIZE, seed=1)}
    body = gqa("do_rotary=1", feeds).replace('"", "", "")', 'q_norm, k_norm, "")')
    fused = tilework.onnx.load(model_of(body, feeds=feeds, **norms)).run(feeds)["y"]
    for name in "qk":
        heads = feeds[name].reshape(1, 7, -1, SIZE)
        feeds[name] = tw.rms_norm(heads, norms[f"{name}_norm"]).reshape(1, 7, -1)
    np.testing.assert_allclose(
        fused, run_both(gqa("do_rotary=1", feeds), "y", feeds)[1][0], atol=2e-5
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"last": np.int32([11])}, "length 12 with 1 new tokens; expected at most the 9 positions"),
        ({"last": np.int32([-5])}, "length -4"),
        ({"last": np.int32([2**31 - 1])}, "length 2147483648"),
        ({"total": np.array(9, np.int32)}, "and 9 in all"),
        ({"positions": np.array([[400]])}, "position 400; expected one of the 400"),
        ({"positions": np.array([[-1]])}, "position -1"),
        ({"bias": normal(1, 1, 1, 9)}, "expected a bias for as many positions"),
        ({"past_v": normal(1, KV_HEADS, 8, SIZE)}, "past_values has shape"),
    ],
)
def test_lengths_past_the_cache_are_refused(changes, message):
    feeds = gqa_feeds(1, [10], 9, **TABLES) | changes
    with pytest.raises(ValueError, match=message):
        tilework.onnx.load(model_of(gqa("do_rotary=1", feeds), feeds=feeds)).run(feeds)


@pytest.mark.parametrize("engine", [tilework.onnx, onnxruntime])
@pytest.mark.parametrize("reads_past", [False, True])
def test_a_present_is_bound_over_its_past(engine, reads_past):
    feeds = gqa_feeds(1, [6], 40)
    if reads_past and engine is onnxruntime:
        pytest.skip("ONNX Runtime would let the other reader see the present")
    body = gqa("", feeds) + (" other = Neg (past_k)" if reads_past else " other = Neg (q)")
    session = engine.InferenceSession(
        model_of(body, "y keys values other", feeds=feeds).SerializeToString()
    )
    y, keys, _, other = session.run(None, feeds)
    binding, before = session.io_binding(), feeds["past_k"].copy()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    cache = engine.OrtValue.ortvalue_from_numpy(feeds["past_k"])
    binding.bind_ortvalue_input("past_k", cache)
    binding.bind_output("other")
    binding.bind_ortvalue_output("keys", cache)
    result, values = np.empty_like(y), feeds["past_v"]
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, result.ctypes.data)
    binding.bind_output("values", "cpu", 0, np.float32, values.shape, values.ctypes.data)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(result, y)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], other)
    np.testing.assert_array_equal(cache.numpy()[:, :, :6], keys[:, :, :6])
    assert np.array_equal(feeds["past_k"][:, :, 6:], before[:, :, 6:]) != reads_past
    assert binding.get_outputs()[1].data_ptr() == feeds["past_k"].ctypes.data


@pytest.mark.parametrize("engine", [tilework.onnx, onnxruntime])
def test_ort_values(engine):
    value = engine.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    value.update_inplace(x := normal(2, 3))
    facts = value.shape(), value.data_type(), value.element_type(), value.device_name()
    assert facts == ([2, 3], "tensor(float)", 1, "cpu")
    assert (value.is_tensor(), value.has_value(), value.tensor_size_in_bytes()) == (True, True, 24)
    session = engine.InferenceSession(model_of("y = Neg (x)", feeds={"x": x}).SerializeToString())
    np.testing.assert_array_equal(session.run(None, {"x": value})[0], -x)
    np.testing.assert_array_equal(session.run_with_ort_values(["y"], {"x": value})[0].numpy(), -x)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, 1, [6, 1], x.ctypes.data)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].numpy().tolist() == (-x).reshape(6, 1).tolist()
    binding.bind_ortvalue_output("y", value)
    with pytest.raises((ValueError, RuntimeError), match=r"shape"):
        session.run_with_iobinding(binding)


@pytest.mark.parametrize(
    ("attributes", "shape", "ids", "pairs"),
    [
        ("", (2, 5, 96), np.arange(10).reshape(2, 5)[::-1].copy(), 16),
        ("interleaved=1", (2, 3, 5, 32), np.array([11]), 16),
        ("num_heads=3, rotary_embedding_dim=16", (2, 5, 96), np.array([0]), 8),
    ],
)
def test_rotary_embedding(attributes, shape, ids, pairs):
    feeds = {"x": normal(*shape), "ids": ids} | {k: v[:, :pairs].copy() for k, v in TABLES.items()}
    agree(call("RotaryEmbedding", attributes, feeds, feeds), "y", feeds)


@pytest.mark.parametrize(
    ("attributes", "more"),
    [
        ("scale=0.2", {"b": normal(48 + 48 + 24)}),
        ("mask_filter_value=-2.0", {"mask": np.int32([3, 7])}),
        ("scale=0.0", {"mask": np.int32(normal(2, 7) > -0.5), "bias": normal(1, 3, 5, 7)}),
        ("scale=0.0", {"mask": np.int32(normal(2, 5, 7) > -0.5)}),
        ("scale=0.0", {"k": normal(2, 3, 7, 16), "v": normal(2, 3, 7, 16, seed=1)}),
        ("unidirectional=1", {"k": normal(2, 5, 48, seed=1), "v": normal(2, 5, 48, seed=2)}),
        (
            "unidirectional=1",
            {name: normal(2, 5, 48, seed=ord(name)) for name in "kv"}
            | {f"past_{name}": normal(2, 3, 4, 16, seed=ord(name)) for name in "kv"},
        ),
    ],
)
def test_multi_head_attention(attributes, more):
    feeds = {"q": normal(2, 5, 48), "k": normal(2, 7, 48), "v": normal(2, 7, 24)} | more
    outputs = "y keys values" if "past_k" in more else "y"
    names = ["q", "k", "v", "b", "mask", "bias", "past_k", "past_v"]
    body = call(
        "MultiHeadAttention", f"num_heads=3, {attributes}", names, feeds, outputs.replace(" ", ", ")
    )
    agree(body, outputs, feeds)


@pytest.mark.parametrize(
    ("body", "outputs"),
    [
        ("y = SimplifiedLayerNormalization <axis=-1, epsilon=0.1> (x, g)", "y"),
        (
            'y, "", "", s = com.microsoft.SkipSimplifiedLayerNormalization'
            " <epsilon=0.1> (x, k, g, b)",
            "y s",
        ),
        ("y = com.microsoft.SkipSimplifiedLayerNormalization (x, k, g)", "y"),
        ('y, "", "", s = com.microsoft.SkipLayerNormalization (x, k, g, b, g)', "y s"),
        ("y = com.microsoft.FastGelu (x, b) s = com.microsoft.BiasGelu (x, b)", "y s"),
        ("y = com.microsoft.Gelu (x)", "y"),
    ],
)
def test_norms_and_activations(body, outputs):
    agree(
        body,
        outputs,
        {"x": normal(2, 5, 40), "k": normal(1, 5, 40), "g": normal(40), "b": normal(40, seed=1)},
    )


@pytest.mark.parametrize(("heads", "tokens"), [(14, 1), (6, 3)])
def test_attention_with_grouped_heads_and_lengths(heads, tokens):
    q, k, v = normal(2, heads, tokens, 24), normal(2, 2, 50, 24), normal(2, 2, 50, 24, seed=1)
    y = tw.attention(q, k, v, causal=True, scale=0.25, lengths=[50, 9])
    for index, length in enumerate([50, 9]):
        keys, values = (x[index, :, :length].repeat(heads // 2, 0).astype(float) for x in (k, v))
        terms = np.tril(np.exp(q[index] @ keys.swapaxes(1, 2) / 4), length - tokens)
        np.testing.assert_allclose(
            y[index], terms / terms.sum(-1, keepdims=True) @ values, atol=2e-6
        )
    in_c = np.empty_like(y)
    operate("GroupedAttention", in_c, q, k, v, np.int32([50, 9]), 0.25, ctypes.c_int(1))
    np.testing.assert_array_equal(in_c, y)
    refuses(
        BAD_PARAM,
        "lengths has the value 51",
        "GroupedAttention",
        y,
        q,
        k,
        v,
        np.int32([1, 51]),
        0.25,
        1,
    )
