"""What sessions hold, share and give back, and what their limit counts."""

import gc
import weakref

import numpy as np
import pytest
from helpers import FLOATS, ROOT, channels_last, needs_gpu, normal, parse, python, to_torch

import tilework as tw
import tilework.onnx

PRELUDE = """
import ctypes, threading
import ml_dtypes
import numpy as np
import tilework as tw

def megabytes():
    return int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]) / 1024

def normal(*shape, dtype=np.float32, seed=0):
    values = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return values.astype(dtype, copy=False)
"""


def measure(code):
    """The numbers that the code prints, in a process of its own."""
    return [float(word) for word in python(PRELUDE + code, cwd=ROOT).split()]


def product(weight, copy):
    g = tw.Graph()
    x = g.input("x", weight.dtype, [None, weight.shape[0]])
    g.output("y", g.add("MatMul", a=x, b=g.constant(weight, copy=copy)))
    return g


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "lay", [np.asarray, np.asfortranarray, lambda w: w[::-1], lambda w: w[:, ::2], to_torch]
)
def test_a_borrowed_matrix_gives_a_copys_bits_and_is_not_written(lay, dtype):
    whole = normal(128, 160, dtype=dtype)
    before, weight = whole.copy(), lay(whole)
    borrowing, copying = (tw.Session(product(weight, copy)) for copy in (False, True))
    for rows in (1, 40):
        inputs = {"x": normal(rows, 128, dtype=dtype)}
        np.testing.assert_array_equal(borrowing.run(inputs)["y"], copying.run(inputs)["y"])
    np.testing.assert_array_equal(whole, before)


@pytest.mark.parametrize(
    "array",
    [
        normal(),
        normal(0, 3),
        normal(5, 1, 7).T,
        channels_last(normal(6, 5, 4, 3)),
        normal(2, 3, 4).transpose(1, 2, 0),
        np.broadcast_to(normal(3), (4, 3)),
        np.frombuffer(b"\0" + normal(9).tobytes(), np.float32, offset=1),
        normal(90, 70).T,
    ],
)
def test_a_borrowed_constant_of_any_layout_has_its_values(array):
    g = tw.Graph()
    g.output("y", g.add("Mul", a=g.input("x", "float32", []), b=g.constant(array, copy=False)))
    np.testing.assert_array_equal(tw.Session(g).run({"x": np.float32(-2)})["y"], -2 * array)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("copy", [False, True])
def test_constants_at_one_address_keep_their_own_shapes(device, copy):
    whole = normal(96, 80)
    parts = [whole[:40], whole, whole.reshape(80, 96), whole.T]
    g, inputs = tw.Graph(), {}
    for i, part in enumerate(parts):
        inputs[f"x{i}"] = np.eye(len(part), dtype=np.float32)
        x, constant = g.input(f"x{i}", "float32", None), g.constant(part, copy=copy)
        g.output(f"y{i}", g.add("Add", a=g.add("MatMul", a=x, b=constant), b=constant))
    for y, part in zip(tw.Session(g, device).run(inputs).values(), parts, strict=True):
        np.testing.assert_allclose(y, 2 * part, 1e-3)


def test_a_session_keeps_a_borrowed_array_alive_and_no_longer():
    weight, x = normal(96, 80), normal(3, 96)
    expected, alive = x @ weight, weakref.ref(weight)
    session = tw.Session(product(weight, copy=False))
    del weight
    gc.collect()
    assert alive() is not None
    np.testing.assert_allclose(session.run({"x": x})["y"], expected, 1e-4, 1e-4)
    del session
    assert alive() is None


@pytest.mark.parametrize("where", [(0, 0), (301, 77), (-1, -1)])
def test_a_new_session_sees_any_edit_while_an_old_one_lives(where):
    weight, inputs = normal(512, 200), {"x": np.eye(512, dtype=np.float32)}
    old = tw.Session(product(weight, copy=False))
    old.run(inputs)
    weight[where] = -37.5
    np.testing.assert_array_equal(tw.Session(product(weight, copy=False)).run(inputs)["y"], weight)


@pytest.mark.parametrize("copy", [False, True])
def test_sessions_share_packed_and_folded_weights(copy):
    first, second = measure(f"""
matrices = [normal(1000, 1024, seed=i) for i in range(6)]
filters = [normal(1024, 1024, 1, 1, seed=i) for i in range(6)]

def session(rows):
    g = tw.Graph()
    x, image = g.input("x", "float32", [rows, 1024]), g.input("image", "float32", [1, 1024, 4, 4])
    for i, (matrix, filter) in enumerate(zip(matrices, filters)):
        g.output(f"y{{i}}", g.add("MatMul", a=x, b=g.constant(matrix.T, copy={copy})))
        z = g.add("Conv2D", x=image, filter=g.constant(filter, copy={copy}))
        g.output(f"z{{i}}", g.add("Mul", a=z, b=normal(1024, 1, 1)))
    made = tw.Session(g)
    del g, x, z, image
    made.run({{"x": normal(rows, 1024), "image": normal(1, 1024, 4, 4)}})
    return made

sessions, before = [], megabytes()
for count in (1, 6):
    sessions += [session(1 + len(sessions) + i) for i in range(count)]
    ctypes.CDLL(None).malloc_trim(0)  # what is free does not count
    print(megabytes() - before)
""")
    assert 40 < first < 60  # the weights have 48
    assert second < first + 10


def test_every_packed_form_is_shared_whatever_the_heap_held():
    """Bytes that packing left unwritten would make equal weights differ."""
    code = """
class Heap(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]

libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Heap

def in_use():
    counts = libc.mallinfo2().counts
    return counts[4] + counts[7]

def check(op, x, weight, **attributes):
    ports = ("a", "b") if "MatMul" in op else ("x", "filter")
    sessions = []
    for garbage in (1, 2):
        before = in_use()
        libc.mallopt(-6, garbage)  # M_PERTURB
        g = tw.Graph()
        operands = g.input("x", x.dtype, x.shape), g.constant(weight, copy=False)
        g.output("y", g.add(op, **dict(zip(ports, operands)), **attributes))
        sessions.append(tw.Session(g))
        del g, operands
        sessions[-1].run({"x": x})
        libc.mallopt(-6, 0)
        if garbage == 1:
            alone = in_use()
            own = alone - before
    if in_use() - alone > own - weight.nbytes * 0.9:
        print(op, x.dtype, x.shape, weight.shape)

for dtype in (np.float32, np.float16, ml_dtypes.bfloat16):
    for shape in [(301, 203), (3, 131, 201)]:
        check("MatMul", normal(5, shape[-2], dtype=dtype), normal(*shape, dtype=dtype))
    for shape, groups in [((101, 99, 3, 3), 1), ((301, 203, 1, 1), 1), ((3, 2001, 3, 3), 1),
                          ((1001, 1, 7, 7), 1001), ((150, 41, 1, 7), 2), ((401, 3, 7, 7), 1)]:
        for size in (7, 20):
            x = normal(1, shape[1] * groups, size, size, dtype=dtype)
            check("Conv2D", x, normal(*shape, dtype=dtype), groups=groups)
bytes_of = lambda *shape: (30 * normal(*shape)).astype(np.int8)
check("MatMulInteger", bytes_of(5, 301), bytes_of(301, 203))
check("ConvInteger", bytes_of(1, 99, 7, 7), bytes_of(101, 99, 3, 3))
"""
    assert python(PRELUDE + code) == ""


@needs_gpu
def test_sessions_on_cuda_share_only_equal_weights():
    weight, inputs = normal(96, 80), {"x": np.eye(96, dtype=np.float32)}
    edited = weight.copy()
    edited[-1, -1] = -37.5
    weights = [weight, edited, weight, weight.T.copy().T]
    sessions = [tw.Session(product(each, copy=True), "cuda") for each in weights]
    while sessions:
        for session, expected in zip(sessions, weights, strict=True):
            np.testing.assert_allclose(session.run(inputs)["y"], expected, 1e-3)
        del sessions[0], weights[0]


def test_programs_do_not_pile_up_what_they_fold_from_shapes():
    one, twenty = measure("""
g = tw.Graph()
x = g.input("x", "float32", [None])
length = g.add("Squeeze", x=g.add("Shape", x=x))
at = g.add("Range", start=0, limit=length, delta=1)
apart = g.add("Abs", x=g.add("Sub", a=at, b=g.add("Unsqueeze", x=at, axes=[1])))
table = normal(8, 1100)
bias = g.add("Gather", data=table, indices=apart, axis=1)
g.output("y", g.add("ReduceMax", src=g.add("Add", a=bias, b=x), axes=[2]))
session, before = tw.Session(g), megabytes()
for n in [*range(1020, 1000, -1), 1020]:
    x = normal(n)
    y = session.run({"x": x})["y"]
    assert (y[:, 0] == (table[:, :n] + x).max(1)).all()
    if n == 1020:
        print(megabytes() - before)
""")
    assert twenty < one + 100  # each program has 32


def branching(weight, body):
    return parse(
        f"""y = If (c) <then_branch = t () => (float[] a) {{ {body} }},
                        else_branch = e () => (float[] b) {{ b = Neg (x) }}>""",
        inputs=f"bool c, float[N, {weight.shape[1]}] x",
        w=weight,
        far=[10**6],
    )


@pytest.mark.parametrize(
    "body",
    [
        "t = Transpose (w) a = MatMul (x, t)",
        "n = Neg (w) t = Transpose (n) p = MatMul (x, t) a = Neg (p)",
    ],
)
def test_a_weight_that_a_branch_transforms_is_held_once(body, tmp_path):
    weight, x = normal(2048, 2048), normal(3, 2048)
    (tmp_path / "m.onnx").write_bytes(branching(weight, body).SerializeToString())
    session = tilework.onnx.load(tmp_path / "m.onnx")
    np.testing.assert_allclose(session.run({"c": True, "x": x})["y"], x @ weight.T, 1e-3, 1e-3)
    np.testing.assert_array_equal(session.run({"c": False, "x": x})["y"], -x)
    (growth,) = measure(f"""
import tilework.onnx
before, session = megabytes(), tilework.onnx.load({str(tmp_path / "m.onnx")!r})
for rows in range(1, 17):
    session.run({{"c": True, "x": normal(rows, 2048)}})
print(megabytes() - before)
""")
    assert growth < 3 * 16


def test_a_branch_that_is_not_taken_cannot_fail():
    session = tilework.onnx.load(branching(normal(5, 4), "r = Gather (w, far) a = Add (x, r)"))
    x = normal(3, 4)
    np.testing.assert_array_equal(session.run({"c": False, "x": x})["y"], -x)
    with pytest.raises(IndexError, match="1000000"):
        session.run({"c": True, "x": x})


SPREAD = """
g = tw.Graph()
x = g.input("x", "float32", [None])
table = g.add("Sub", a=x, b=g.add("Unsqueeze", x=x, axes=[1]))
g.output("y", g.add("ReduceMax", src=g.add("Sigmoid", x=table), axes=[1]))
session, before = tw.Session(g), megabytes()
"""


@pytest.mark.parametrize(("length", "most"), [(2500, 24 + 64), (5000, 96)])
def test_a_burst_of_runs_gives_its_arenas_back(length, most):
    (growth,) = measure(f"""{SPREAD}
x, together = normal({length}), threading.Barrier(12)

class Steps(list):
    def append(self, step):
        together.wait()

runs = [
    threading.Thread(
        target=session._native.run, args=({{"x": x}}, Steps(), True, None, None, {{}}, None)
    )
    for _ in range(12)
]
for run in runs:
    run.start()
for run in runs:
    run.join()
print(megabytes() - before)
""")
    assert growth < most + 10


def test_one_large_run_does_not_keep_its_arena_for_good():
    large, later = measure(f"""{SPREAD}
for length, runs in ((5000, 1), (50, 20)):
    for _ in range(runs):
        session.run({{"x": normal(length)}})
    print(megabytes() - before)
""")
    assert large > 90
    assert later < 10


def chain(layer, shape):
    """Eight layers, with weights of 1 MB each."""
    g = tw.Graph()
    y = g.input("x", "float32", shape)
    for seed in range(8):
        y = layer(g, y, normal(512, 512, seed=seed) / 23)
    g.output("y", y)
    return g


def scaled_convolution(g, x, w):
    return g.add("Mul", a=g.add("Conv2D", x=x, filter=w[..., None, None]), b=normal(512, 1, 1))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda g, x, w: g.add("MatMul", a=x, b=w), [2, 512]),
        (lambda g, x, w: g.add("MatMul", a=x, b=g.add("Transpose", x=w)), [2, 512]),
        (lambda g, x, w: g.add("MatMul", a=x, b=g.add("Tanh", x=g.add("Neg", x=w))), [2, 512]),
        (
            lambda g, x, w: g.add("MatMul", a=g.add("MatMul", a=x, b=(c := g.constant(w))), b=c),
            [512],
        ),
        (scaled_convolution, [1, 512, 2, 2]),
    ],
)
def test_the_limit_counts_each_live_weight_once(layer, shape):
    graph, inputs = chain(layer, shape), {"x": normal(*shape)}
    y = tw.Session(graph, memory_limit=10 << 20).run(inputs)["y"]
    np.testing.assert_array_equal(y, tw.Session(graph).run(inputs)["y"])
    with pytest.raises(MemoryError, match="memory limit"):
        tw.Session(graph, memory_limit=8 << 20)


@pytest.mark.parametrize(("axis", "copies"), [(0, 1), (1, 2)])
def test_the_limit_counts_a_tied_weight_once_if_its_rows_are_gathered(axis, copies):
    g, weight = tw.Graph(), normal(512, 512)
    table = g.constant(weight)
    rows = g.add("Gather", data=table, indices=g.input("i", "int64", []), axis=axis)
    g.output("y", g.add("MatMul", a=rows, b=g.add("Transpose", x=table)))
    y = tw.Session(g, memory_limit=(copies << 20) + 200_000).run({"i": -7})["y"]
    np.testing.assert_allclose(y, weight.take(-7, axis) @ weight.T, 1e-4, 1e-3)
    with pytest.raises(MemoryError, match="memory limit"):
        tw.Session(g, memory_limit=copies << 20)


def test_the_default_limit_is_the_machines_memory():
    def session(bytes):
        g = tw.Graph()
        g.output("y", g.add("Neg", x=g.input("x", "int8", [bytes])))
        return tw.Session(g)

    memory = tw._native.machine_memory()
    assert session(memory - 2**20).outputs["y"].shape == (memory - 2**20,)
    with pytest.raises(MemoryError, match=f"memory limit of {memory}"):
        session(memory + 1)


@pytest.mark.slow
def test_more_than_4_gib_of_weights_run_by_default():
    g = tw.Graph()
    y = g.input("x", "float32", [1, 8192])
    for i in range(17):
        column = np.float32(np.arange(8192) == i)[:, None]
        y = g.add("MatMul", a=y, b=np.broadcast_to(-column, (8192, 8192)))
    g.output("y", y)
    session, x = tw.Session(g), normal(1, 8192)
    del g, y
    assert (session.run({"x": x})["y"] == -x[0, 0]).all()
