"""Small independent branches run side by side, with the results of running them in order."""

import numpy as np
import pytest
from helpers import normal

import tilework as tw

SIZE = 6000


def random_branches(random):
    """Chains that overwrite their values where they may, and now and then read another's."""
    g = tw.Graph()
    shared = [g.add("Neg", x=g.input("x", "float32", [SIZE]))]
    shared.append(g.add("Abs", x=shared[0]))
    ends = []
    for _ in range(random.integers(20, 150)):
        value = g.add("Mul", a=shared[random.integers(2)], b=random.normal())
        for kind in random.integers(0, 4, random.integers(0, 4)):
            if kind == 0:
                value = g.add("Gather", data=value, indices=random.permutation(SIZE))
            elif kind == 1:
                value = g.add("TopK", x=value, k=[SIZE])[0]
            elif kind == 2:
                value = g.add("Sub", a=value, b=g.add("ReduceMax", src=value))
            else:
                others = ends if ends and random.random() < 0.1 else shared
                value = g.add("Add", a=others[random.integers(len(others))], b=value)
        ends.append(value)
    ends.append(g.add("Tanh", x=shared[0]))  # its last reader, which could work in place
    g.output("y", g.add("Concat", inputs=[g.add("Softmax", x=end) for end in ends], axis=0))
    return g


@pytest.mark.parametrize("seed", range(8))
def test_any_thread_count_gives_the_same_bits(seed):
    g, feeds = random_branches(np.random.default_rng(seed)), {"x": normal(SIZE)}
    alone = tw.Session(g, threads=1)
    expected = alone.run(feeds)["y"]
    assert not any(node.branches for node in alone.profile(feeds))
    for threads in (2, 5, 40):
        session = tw.Session(g, threads=threads)
        for _ in range(5):
            np.testing.assert_array_equal(session.run(feeds)["y"], expected)
        assert any(node.branches for node in session.profile(feeds))


def test_the_first_branch_that_fails_names_the_error():
    g, count = tw.Graph(), 24
    x = g.input("x", "float32", [SIZE])
    indices = [g.input(f"i{n}", "int64", [SIZE]) for n in range(count)]
    picked = [g.add("Gather", data=x, indices=each) for each in indices]
    g.output(
        "y",
        g.add(
            "Concat",
            inputs=[g.add("ReduceMax", src=each, keepdims=True) for each in picked],
            axis=0,
        ),
    )
    session = tw.Session(g, threads=4)
    good = {"x": normal(SIZE)} | {f"i{n}": np.full(SIZE, -n) for n in range(count)}
    assert session.profile(good)[0].branches > 1
    for _ in range(10):
        with pytest.raises(IndexError, match="77777"):
            session.run(good | {"i11": np.full(SIZE, 77777), "i12": np.full(SIZE, 88888)})
    np.testing.assert_array_equal(session.run(good)["y"].ravel(), good["x"][-np.arange(count)])
