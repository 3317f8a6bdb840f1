"""Operators that exporters write in pieces run as one, and keep the pieces' meaning."""

import numpy as np
import pytest
from helpers import normal, parse
from onnx.reference import ReferenceEvaluator

from tilework.onnx import load

X = normal(2, 3, 50, 20)
NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3, "six": 6, "tiny": 1e-3}
NUMBERS |= {"sixth": 1 / 6, "root2": 2**0.5, "cubic": 0.044715, "slope": (2 / np.pi) ** 0.5}
CONSTANTS = {name: np.float32(value) for name, value in NUMBERS.items()}
CONSTANTS |= {
    "fiftieth": np.float32(1 / 50),
    "lowest": np.float32(-np.inf),
    "column": normal(50, 1),
}
CONSTANTS |= {"rows": [2], "kept": [2, 3, 1, 20], "last": [-1]}
CONSTANTS |= {"start": [0], "middle": [10], "end": [2**62]}
CONSTANTS |= {"row": normal(20), "wide": np.ones((1, 1, 1, 1, 1), np.float32)}


def check(body, ops, **inputs):
    inputs = {"x": X, **inputs}
    model = parse(body, 13, ", ".join(f"float[] {name}" for name in inputs), **CONSTANTS)
    session = load(model)
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_allclose(session.run(inputs)["y"], expected, 1e-5, 1e-5, strict=True)
    assert " ".join(node.op for node in session.profile(inputs)) == ops
    return expected


def gelu(root="root2", one="one"):
    return f"a = Div (x, {root}) b = Erf (a) c = Add (b, {one}) d = Mul (x, c) y = Mul (d, half)"


def layer_norm(first="-1", second="-1"):
    return f"""
        m = ReduceMean <axes = [{first}]> (x) c = Sub (x, m) s = Pow (c, two)
        v = ReduceMean <axes = [{second}]> (s) e = Add (v, tiny) r = Sqrt (e) n = Div (c, r)
        w = Mul (n, row) y = Add (w, row)"""


def jax_norm(factor="fiftieth", floor="zero"):
    """Over an axis in the middle, as Flax's LayerNorm comes through TensorFlow."""
    return f"""
        a = ReduceSum <keepdims = 0> (x, rows) m = Mul (a, fiftieth) q = Mul (x, x)
        b = ReduceSum <keepdims = 0> (q, rows) s = Mul (b, {factor}) mm = Mul (m, m) d = Sub (s, mm)
        v = Max ({floor}, d) v1 = Reshape (v, kept) v2 = Expand (v1, kept) e = Add (v2, tiny)
        r = Sqrt (e) i = Reciprocal (r) f = Mul (i, column) m1 = Reshape (m, kept)
        m2 = Expand (m1, kept) c = Sub (x, m2) n = Mul (c, f) y = Add (n, column)"""


TENSORFLOW_NORM = """
    m = ReduceMean <axes = [3]> (x) c = Sub (x, m) s = Mul (c, c) v = ReduceMean <axes = [3]> (s)
    e = Add (v, tiny) r = Sqrt (e) i = Reciprocal (r) f = Mul (i, row) a = Mul (x, f)
    b = Mul (m, f) t = Sub (row, b) y = Add (a, t)"""


def rms_norm(numerator="one"):
    return f"""s = Pow (x, two) v = ReduceMean <axes = [-1]> (s) e = Add (v, tiny) r = Sqrt (e)
        i = Div ({numerator}, r) n = Mul (x, i) y = Mul (row, n)"""


@pytest.mark.parametrize(
    ("body", "ops"),
    [
        (gelu(), "Gelu"),
        (gelu(root="two"), "Div Erf Add Mul Mul"),
        (gelu(one="wide"), "Div Erf Add Mul Mul"),
        (
            """a = Pow (x, three) b = Mul (cubic, a) c = Add (x, b) d = Mul (slope, c) e = Tanh (d)
            f = Add (one, e) g = Mul (half, x) y = Mul (g, f)""",
            "GeluTanh",
        ),
        ("a = Add (x, three) b = Clip (a, zero, six) c = Mul (x, b) y = Div (c, six)", "HardSwish"),
        (
            "a = Add (x, three) b = Clip (a, zero, six) c = Mul (b, sixth) y = Mul (c, x)",
            "HardSwish",
        ),
        (
            "a = Add (x, three) b = Clip (a, zero, six) c = Mul (x, b) y = Mul (c, six)",
            "Add Clip Mul Mul",
        ),
        (layer_norm(), "LayerNormalization"),
        (layer_norm("2, 3", "-1, -2"), "LayerNormalization"),
        (layer_norm("1", "1"), "LayerNormalization"),
        (layer_norm("1, 2", "1, 2"), "ReduceMean Sub Mul ReduceMean Add Sqrt Div Mul Add"),
        (jax_norm(), "LayerNormalization"),
        (
            jax_norm(factor="half"),
            "ReduceMean Mul ReduceSum Mul Mul Sub Max Add Sqrt Reciprocal Mul Sub Mul Add",
        ),
        (
            jax_norm(floor="one"),
            "ReduceMean Mul ReduceMean Mul Sub Max Add Sqrt Reciprocal Mul Sub Mul Add",
        ),
        (TENSORFLOW_NORM, "LayerNormalization"),
        (rms_norm(), "RMSNormalization"),
        (rms_norm("two"), "Mul ReduceMean Add Sqrt Div Mul Mul"),
        (
            """a = ReduceMax <axes = [2], keepdims = 0> (x) b = Max (lowest, a)
            c = Reshape (b, kept)
            d = Sub (x, c) e = Exp (d) s = ReduceSum <keepdims = 0> (e, rows)
            t = Unsqueeze (s, rows)
            y = Div (e, t)""",
            "Softmax",
        ),
        (
            """a = Mul (cubic, x) b = Mul (x, a) c = Mul (x, b) d = Add (x, c) e = Mul (slope, d)
            f = Tanh (e) g = Add (one, f) h = Mul (half, g) y = Mul (x, h)""",
            "GeluTanh",
        ),
        ("s = Sigmoid (x) g = Mul (x, s) y = Mul (g, column)", "SwiGLU"),
        (layer_norm("2", "3"), "ReduceMean Sub RMSNormalization"),
        (
            """s = Pow (x, two) v = ReduceMean <axes = [3]> (s) e = Add (v, tiny) r = Sqrt (e)
            i = Reciprocal (r) n = Mul (x, i) y = Mul (row, n)""",
            "RMSNormalization",
        ),
    ],
)
def test_activations_and_norms(body, ops):
    check(body, ops)


KEYS = {"k": normal(2, 3, 20, 70), "v": normal(2, 3, 70, 9)}
PLAIN = "s = MatMul (x, k) t = Div (s, six) u = Add (m, t) w = Softmax (u) y = MatMul (w, v)"
GUARDED = """a = Mul (x, half) b = Mul (k, half) s = MatMul (a, b) u = Add (s, m) w = Softmax (u)
    n = IsNaN (w) z = Where (n, zero, w) y = MatMul (z, v)"""


@pytest.mark.parametrize(("body", "undefined"), [(PLAIN, np.nan), (GUARDED, 0)])
def test_attention_keeps_its_undefined_rows(body, undefined):
    mask = normal(50, 70)
    mask[4], mask[5, 66], mask[6, 3], mask[7, 1:], mask[8] = -np.inf, np.nan, np.inf, -np.inf, -3e38
    y = check(body, "Attention", **KEYS, m=mask)
    np.testing.assert_array_equal(y[:, :, 4:7], undefined)


@pytest.mark.parametrize(
    ("body", "inputs", "ops"),
    [
        ("s = MatMul (x, k) w = Softmax (s) y = MatMul (w, v)", {}, "Attention"),
        (PLAIN, {"m": normal(2, 1, 50, 1)}, "Attention"),
        (
            PLAIN.replace("u = Add (m, t)", "c = Add (t, b) u = Add (c, m)"),
            {"b": normal(1, 3, 50, 70), "m": normal(2, 1, 1, 70)},
            "Attention",
        ),
        (
            PLAIN,
            {"m": normal(70), "k": normal(1, 3, 20, 70), "v": normal(1, 3, 70, 9)},
            "Attention",
        ),
        (PLAIN, {"m": normal(70), "v": normal(70, 9)}, "MatMul Div Add Softmax MatMul"),
        (PLAIN, {"m": normal(2, 1, 1, 1, 70)}, "MatMul Div Add Softmax MatMul"),
        (
            PLAIN.replace("Softmax", "Softmax <axis = 2>"),
            {"m": normal(70)},
            "MatMul Div Add Softmax MatMul",
        ),
        (
            GUARDED.replace("zero", "one"),
            {"m": normal(50, 1)},
            "Mul Mul MatMul Add Softmax IsNaN Where MatMul",
        ),
    ],
)
def test_attention_and_what_only_looks_like_it(body, inputs, ops):
    check(body, ops, **KEYS | inputs)


def rotation(low="start, middle", high="middle, end"):
    return f"""l = Slice (x, {low}, last) h = Slice (x, {high}, last) n = Neg (h)
        p = Concat <axis = -1> (n, l) a = Mul (x, cos) b = Mul (p, sin) y = Add (a, b)"""


@pytest.mark.parametrize(
    ("body", "table", "is_rotation"),
    [
        (rotation(), (2, 1, 50, 20), True),
        (rotation(), (1, 3, 1, 20), True),
        (rotation(), (1, 3, 50, 20), False),
        (rotation(), (2, 1, 50, 1), False),
        (rotation("middle, end", "start, middle"), (2, 1, 50, 20), False),
        (rotation("start, rows", "rows, end"), (2, 1, 50, 20), False),
    ],
)
def test_rotary_embeddings_and_what_only_looks_like_them(body, table, is_rotation):
    ops = "RotaryEmbedding" if is_rotation else "Neg Concat Mul Mul Add"
    check(body, ops, cos=normal(*table), sin=normal(*table, seed=1))
