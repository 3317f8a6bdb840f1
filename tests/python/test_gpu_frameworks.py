"""PyTorch, CuPy and JAX on a real GPU: their streams, their graphs, and results that repeat."""

import numpy as np
import pytest
import torch
from helpers import assert_convolves, needs_gpu, normal, python
from torch import nn

import tilework as tw
import tilework.torch

pytestmark = [
    needs_gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU"),
]


def cuda(array):
    return torch.from_numpy(array).cuda()


def test_listing_the_devices_creates_no_context():
    code = """
import ctypes, tilework as tw
driver, flags, active = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint(), ctypes.c_int()
for step in (tw.devices, lambda: tw._native.open_device(0)):
    step()
    assert driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active)) == 0
    print(active.value)
"""
    assert python(code).split() == ["0", "1"]


def test_a_side_stream_orders_the_call():
    x, filter = normal(2, 32, 20, 20), normal(40, 32, 3, 3)
    tensors = cuda(x), cuda(filter)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(tensors[0])
        torch.cuda._sleep(50_000_000)
        y = tw.conv2d(late.copy_(tensors[0]), tensors[1]).cpu()
    assert_convolves(y, x, filter)


def test_first_calls_inside_a_cuda_graph():
    filter = normal(24, 16, 3, 3)
    conv, x, index = tw.Conv2d(filter), cuda(normal(3, 16, 9, 9)), cuda(np.int64([0]))
    g = tw.Graph()
    g.output("y", g.add("Mul", a=g.input("x", "float32", None), b=2.0))
    session, graph = tw.Session(g, "cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = session.run({"x": conv(tw.gather(tw.where(x > 0, x, 0), index))})["y"]
    fresh = normal(3, 16, 9, 9, seed=1)
    x.copy_(cuda(fresh))
    index.fill_(2)
    graph.replay()
    assert_convolves(y.cpu() / 2, fresh[2:].clip(0), filter)


def test_an_unchecked_bad_value_is_raised_later_and_once():
    x = cuda(normal(3))
    assert tw.gather(x, cuda(np.int64([3])), check=False).tolist() == [0]
    with pytest.raises(IndexError, match=r"indices\[0\] is 3"):
        tw.synchronize(x)
    tw.synchronize(x)


def test_results_repeat_bit_for_bit():
    x, filter = cuda(normal(1, 512, 7, 7)).half(), cuda(normal(512, 512, 3, 3)).half()
    long = cuda(normal(5_000_000))
    for call in (lambda: tw.conv2d(x, filter), lambda: tw.reduce_sum(long)):
        first = call()
        assert all(torch.equal(call(), first) for _ in range(20))


def test_past_two_to_the_31_elements():
    x = torch.zeros(2**15 + 1, 2**16, dtype=torch.float16, device="cuda")
    x[-1, -1] = 5
    assert tw.reduce_max(x).item() == tw.gather(x, [-1])[0, -1].item() == 5
    assert tw.clip(x, 1, 4)[-1, -2:].tolist() == [1, 4]
    y = tw.conv2d(x.view(-1, 16, 64, 64), torch.ones(16, 16, 1, 1).half().cuda())
    assert y[-1, :, -1, -2:].tolist() == [[0, 5]] * 16


@pytest.mark.parametrize("fuse", [False, True])
def test_an_accelerated_model_leaves_cuda_tensors_to_pytorch(fuse, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 32, 3)
    ).eval()
    x = torch.randn(2, 3, 16, 16)
    with torch.no_grad():
        expected = model(x)
        tw.clip([0])
        actual = tilework.torch.accelerate(model.cuda(), fuse=fuse)(x.cuda())
    assert tw.last_plan().startswith("clip")
    torch.testing.assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-5)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    x = normal(5, 300)
    with cupy.cuda.Stream(non_blocking=True):
        y = tw.reduce_max(cupy.asarray(x)[::-1].T, 1)
        assert isinstance(y, cupy.ndarray)
        np.testing.assert_array_equal(y.get(), x.max(0))


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    x = jax.numpy.asarray(normal(5, 300))
    y = tw.clip(x, 0)
    assert isinstance(y, jax.Array)
    assert y.devices() == x.devices()
    np.testing.assert_array_equal(y, np.clip(x, 0, None))
