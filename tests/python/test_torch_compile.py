"""`torch.compile(model, backend="tilework")`: its sessions, weights, options and `explain`."""

import copy
import gc
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
from helpers import run, steps_of
from torch import nn

from tilework.torch import accelerate, explain

pytestmark = pytest.mark.usefixtures("runs")


def compiled(model, **settings):
    return torch.compile(model, backend="tilework", **settings)


def frozen(model):
    return compiled(model, options={"freeze": True})


def network():
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.SiLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 6, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 4)),
    )
    model[1].running_mean.normal_()
    return model.eval()


@torch.no_grad()
def assert_alike(fast, model, *inputs):
    torch.testing.assert_close(fast(*inputs), model(*inputs), rtol=1e-4, atol=1e-5)


def count_sessions(runs):
    return len({session for session, _ in runs})


def test_it_is_found_without_an_import_or_a_compiler():
    script = """
import gc, sys, torch
model = torch.nn.Conv2d(1, 1, 1)
with torch.no_grad():
    torch.compile(model, backend="tilework")(torch.ones(1, 1, 2, 2))
print(sum(type(each) is sys.modules["tilework"].Session for each in gc.get_objects()), "session")"""
    assert run(sys.executable, "-c", script, PATH="", CXX="none").endswith("1 session\n")


def test_a_network_is_one_session_with_its_fusions(runs):
    model = network()
    assert_alike(frozen(model), model, torch.randn(2, 3, 8, 6))
    assert steps_of(runs) == [["Conv2D", "MaxPool", "Conv2D", "ReduceMean", "MatMul"]]


def test_a_transformer_is_fused_through_atens_views(runs):
    up, down = nn.Linear(6, 10), nn.Linear(10, 6)

    def block(x):
        heads = x.unflatten(2, (2, 3)).transpose(1, 2)
        x = ((heads @ heads.mT / 2).softmax(-1) @ heads).transpose(1, 2).flatten(2)
        return down(F.gelu(up(x))) + x

    assert_alike(compiled(block), block, torch.randn(2, 5, 6))
    assert [op for op in steps_of(runs)[0] if op != "Reshape"] == ["Attention", "MatMul", "MatMul"]


def test_open_sizes_share_a_graph_and_its_packed_weights(runs):
    model = network()
    fast = compiled(model)
    for batch, size in ((2, 8), (3, 10), (4, 14), (7, 22), (2, 6)):
        assert_alike(fast, model, torch.randn(batch, 3, size, size + 3))
    assert count_sessions(runs) == 2


def test_branches_wait_together_for_pytorch(runs):
    convs = [nn.Conv2d(3, 3, 1) for _ in range(4)]

    def branches(x, mask):
        mask = (mask * 2).cumsum(0) / 3
        return sum(conv(conv(x).cummax(2).values * mask) for conv in convs)

    assert_alike(compiled(branches), branches, torch.randn(1, 3, 4, 5), torch.randn(5))
    assert len(runs) == 2


def test_models_of_one_class_keep_their_own_weights(runs):
    models, x = [network(), network()], torch.randn(1, 3, 8, 8)
    for model in models * 3:
        assert_alike(frozen(model), model, x)
    assert count_sessions(runs) == 2
    gone = weakref.ref(runs[0][0])
    runs.clear()
    del models[0]
    gc.collect()
    assert gone() is None


def test_many_layers_may_share_a_graph_and_a_small_weight(runs):
    layers, scale = [nn.Linear(5, 5) for _ in range(20)], nn.Parameter(torch.randn(5))
    step = frozen(lambda layer, x: layer(x) * scale)
    for layer in layers * 2:
        assert_alike(step, lambda layer, x: layer(x) * scale, layer, torch.randn(2, 5))
    assert count_sessions(runs) == 20


def test_a_buffer_that_keeps_changing_becomes_an_input(runs):
    model, x = network(), torch.randn(1, 3, 8, 8)
    fast = frozen(model)
    for _ in range(12):
        model[1].running_var += 0.5
        assert_alike(fast, model, x)
    assert count_sessions(runs) == 5


def test_weights_and_buffers_from_inference_mode(runs):
    model, x = network(), torch.randn(1, 3, 8, 8)
    fast = frozen(model)
    with torch.inference_mode():
        assert_alike(fast, model, x)
        model[1].running_mean = torch.randn(8)
        model[0].weight = nn.Parameter(torch.randn(8, 3, 3, 3))
        for _ in range(2):
            assert_alike(fast, model, x)
            model[0].weight.neg_()
    assert len(runs) == 3


def test_a_fused_model_may_take_tokens_alone(runs):
    model = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 3)).eval()
    assert_alike(accelerate(model, fuse=True), model, torch.tensor([[8, 0, 3]]))
    assert steps_of(runs) == [["MatMul"]]


def test_gradients_come_from_pytorch(runs):
    model, x = network(), torch.randn(2, 3, 8, 8, requires_grad=True)
    gradients = []
    for each in (compiled(model), model):
        (slope,) = torch.autograd.grad(each(x).square().sum(), x, create_graph=True)
        gradients.append(torch.autograd.grad(slope.square().sum(), list(model.parameters())))
    torch.testing.assert_close(*gradients)
    assert not runs
    model.requires_grad_(False)
    torch.testing.assert_close(compiled(model)(x.detach()), model(x.detach()))
    assert len(runs) == 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("autocast", [False, True])
@torch.no_grad()
def test_16_bits(dtype, autocast, runs):
    model, x = network(), torch.randn(2, 3, 8, 8)
    expected = model(x)
    if not autocast:
        model, x = model.to(dtype), x.to(dtype)
    with torch.autocast("cpu", dtype, autocast):
        y = compiled(model)(x)
    assert y.dtype == dtype
    torch.testing.assert_close(y.float(), expected, rtol=0, atol=2 * torch.finfo(dtype).eps)
    assert "BatchNormalization" not in steps_of(runs)[0]


@torch.no_grad()
def test_the_direct_algorithm(runs):
    conv, x = nn.Conv2d(32, 32, 3), torch.randn(1, 32, 24, 24)
    for options in ({"algorithm": "direct"}, None):
        compiled(conv, options=options)(x)
    plans = [session.profile(inputs)[0].plan for session, inputs in runs]
    assert ["winograd" in plan for plan in plans] == [False, True]
    for options, cause in (({"fast": 1}, "no option 'fast'"), ({"algorithm": 1}, "algorithm is 1")):
        with pytest.raises(RuntimeError, match=cause):
            compiled(conv, options=options)(x)


@torch.no_grad()
def test_a_bad_index_is_an_index_error():
    layer = nn.Linear(3, 3)
    with pytest.raises(IndexError):
        compiled(lambda x, i: layer(x)[i])(torch.ones(2, 3), torch.tensor([2]))


def test_shapes_that_depend_on_data_stay_on_pytorch(runs):
    layer = nn.Linear(3, 3)

    def choose(x):
        y = layer(x)
        return layer(y[y[:, 0] > 0]).relu() * (y > 0).sum().item()

    with torch._dynamo.config.patch(
        capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True
    ):
        fast = compiled(choose, fullgraph=True)
        for _ in range(2):
            assert_alike(fast, choose, torch.randn(9, 3))
    assert len(runs) == 2


def test_explain(capsys):
    model, wide = network(), copy.deepcopy(network()).double()

    def both(x, *, twice):
        y = model(x).cumprod(1).relu()
        torch._dynamo.graph_break()
        return y, wide[0](x.double()) * twice

    explain(both, torch.randn(1, 3, 8, 8), twice=2)
    text = capsys.readouterr().out
    assert "Graph 1 of 2\n  On Tilework, session 1: convolution x2, " in text
    assert "On PyTorch: cumprod, because Tilework has no such operator" in text
    assert "On PyTorch: relu, because no layer is beside it" in text
    assert "On PyTorch: convolution, because it has type float64" in text
    with pytest.raises(TypeError, match="explain: model is a str"):
        explain("model.pt")
