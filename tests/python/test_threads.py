"""Thread counts, and forks beside other threads."""

import os

import numpy as np
import pytest
from helpers import normal, python

import tilework as tw

needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")


@needs_two_cores
def test_the_default_follows_the_affinity_mask_as_it_changes():
    code = """
import os
os.environ.pop("OMP_NUM_THREADS", None)
import tilework as tw
cores = sorted(os.sched_getaffinity(0))
for count in (2, 1, 2):
    os.sched_setaffinity(0, cores[:count])
    print(tw.get_num_threads())
"""
    assert python(code).split() == ["2", "1", "2"]


def convolution():
    g = tw.Graph()
    x = g.input("x", "float32", [1, 32, None, None])
    g.output("y", g.add("Conv2D", x=x, filter=normal(32, 32, 3, 3)))
    return g


def test_a_session_has_its_own_count():
    inputs = {"x": normal(1, 32, 96, 96)}
    tw.set_num_threads(1)
    try:
        results = {}
        for threads in (None, 3):
            session = tw.Session(convolution(), threads=threads)
            results[threads] = session.run(inputs)["y"]
            assert session.profile(inputs)[0].plan.endswith("3 threads" if threads else "1 thread")
        assert tw.get_num_threads() == 1
    finally:
        tw.set_num_threads(0)
    np.testing.assert_array_equal(results[None], results[3])
    for threads, error in ((-1, ValueError), (2**40, ValueError), (1.5, TypeError)):
        with pytest.raises(error):
            tw.Session(convolution(), threads=threads)


def test_a_child_forked_while_another_thread_plans():
    code = """
import itertools, os, signal, threading, time, warnings
import numpy as np, tilework as tw

g = tw.Graph()
y = g.input("x", "float32", [1, 16, None, None])
for _ in range(40):
    y = g.add("Conv2D", x=y, filter=np.full((16, 16, 1, 1), 1 / 16, np.float32))
g.output("y", y)
session = tw.Session(g)

def run(height):
    return session.run({"x": np.ones((1, 16, height, 2), np.float32)})["y"]

def plan():
    for height in itertools.cycle(range(1, 40)):
        if done.is_set():
            return
        run(height)

done, planner = threading.Event(), threading.Thread(target=plan)
planner.start()
warnings.simplefilter("ignore")
for _ in range(20):
    time.sleep(0.003)
    if os.fork() == 0:
        signal.alarm(20)
        os._exit(0 if (run(50) == 1).all() else 1)
    print(os.wait()[1])
done.set()
"""
    assert python(code).split() == ["0"] * 20
