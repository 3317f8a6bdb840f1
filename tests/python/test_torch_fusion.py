"""The back end, alone and under `accelerate(fuse=True)`, gives eager's results and side effects."""

import copy
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import python, steps_of
from torch import nn
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from tilework.torch import accelerate


class Model(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.conv, self.other = nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(3, 4, 1)
        self.norm = nn.BatchNorm2d(4)
        self.norm.running_mean.normal_()
        self.register_buffer("total", torch.zeros(1, 4, 6, 2))
        self.body, self.state, self.calls = body, None, 0

    def forward(self, x):
        return self.body(self, x)


def into_a_new_tensor(m, x):
    t = torch.zeros(1, 4, 6, 2)
    t += m.conv(x)
    return t + 0


def into_a_buffer(m, x):
    m.total += m.conv(x)
    return m.total.clone()


def into_the_input(m, x):
    x += m.conv(x)[:, 1:]
    return x


def into_a_result_that_is_seen(m, x):
    y = m.other(x)
    row = y[:, :, 0]
    y += m.conv(x)
    return row * 2


def keeps_state(m, x):
    y = m.conv(x)
    m.state = y if m.state is None else m.state + y
    m.calls += 1
    return m.state


def asks_for_a_type(m, x):
    y = m.conv(x)
    return y if isinstance(y, torch.Tensor) and y.is_contiguous() else -y


def edits_a_view(m, x):
    y = m.norm(m.conv(x))
    y.flatten(1).mul_(2)
    y.contiguous().relu_()
    return y + 1


def edits_a_copy(m, x):
    y = m.conv(x).permute(0, 2, 3, 1)
    y.reshape(-1, 4).zero_()
    return y + 1


def returns_aliases(m, x):
    y = m.conv(x).sigmoid()
    return y, y[:, 1], y.chunk(2, 1)[1], y.relu_()


def changes_a_shape(m, x):
    y = m.conv(x)
    y.transpose_(1, 3)
    return y


def branches(m, x):
    y = m.conv(x).relu()
    return y + m.other(x) if y.sum() > 20 else y.view(-1)


def overwrites_a_result(m, x):
    y = m.other(x)
    y[:] = m.conv(x.cumsum(1)[:, :3] * m.other(x).cummax(1)[0][:, 1:])
    return y


def edits_its_weights(m, x):
    m.conv.weight.mul_(0.5)
    return m.conv(x) + m.other(x)


def attends_to_its_weights(m, x):
    w = m.conv.weight
    return F.scaled_dot_product_attention(w, w, w), m.conv(x.cumsum(1))


def under_autocast(m, x):
    with torch.autocast("cpu"):
        return m.norm(m.conv(x)).float().abs() >= 0


BODIES = {
    **{
        body.__name__: body
        for body in (
            *(into_a_new_tensor, into_a_buffer, into_the_input, into_a_result_that_is_seen),
            *(keeps_state, asks_for_a_type, edits_a_view, edits_a_copy, returns_aliases),
            *(changes_a_shape, branches, under_autocast, overwrites_a_result, edits_its_weights),
            attends_to_its_weights,
        )
    },
    "noise": lambda m, x: m.conv(x) + torch.randn(4, 6, 2),
    "noise like": lambda m, x: torch.randn_like(m.conv(x)) + F.dropout(m.other(x), 0.5, True),
    "numpy": lambda m, x: m.conv(x) + torch.from_numpy(np.random.rand(2)).float(),  # noqa: NPY002
    "complex": lambda m, x: torch.view_as_complex(m.conv(x)),
    "strided": lambda m, x: (m.conv(x) * 2).as_strided((3, 5), (7, 2)),
    "pooled": lambda m, x: F.max_pool2d(m.conv(x), 2, return_indices=True),
    "scaled sum": lambda m, x: torch.add(m.conv(x), m.other(x), alpha=2),
    "draws in order": lambda m, x: (
        torch.rand_like(m.conv(x).cumsum(1)) * torch.rand(2) + m.other(x)
    ),
    "a copy": lambda m, x: (y := m.conv(x), y.clone(), x.clone(), m.total.clone()),
    "a constant": lambda m, x: (m.conv(x), torch.ones(3), m.conv.bias * 2, m.total[0]),
    "wider sum": lambda m, x: m.conv(x) + m.other(x).double(),
}


def described(results, x):
    """Where each tensor lies, as far as a caller can see."""
    tensors = [x, *(results if isinstance(results, tuple) else [results])]
    places = [t.untyped_storage().data_ptr() for t in tensors]
    return [
        (places.index(place), t.storage_offset(), [s for s, n in zip(t.stride(), t.shape) if n > 1])  # noqa: B905
        for place, t in zip(places, tensors, strict=True)
    ]


def assert_same_calls(model, reference, layout=torch.contiguous_format, shapes=[(1, 3, 6, 2)] * 3):
    for seed, shape in enumerate(shapes):
        outcomes = []
        for each in (model, reference):
            torch.manual_seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            x = (torch.randn(shape) * 3**seed).contiguous(memory_format=layout)
            with torch.no_grad():
                results = each(x)
            outcomes.append(((results, x), described(results, x)))
        torch.testing.assert_close(outcomes[0][0], outcomes[1][0], rtol=1e-4, atol=1e-4)
        assert outcomes[0][1] == outcomes[1][1]


@pytest.fixture(params=["accelerate", "frozen"])
def speed_up(request):
    if request.param == "accelerate":
        yield lambda model: accelerate(model, fuse=True)
        return
    with torch._dynamo.config.patch(trace_numpy=False):  # which has other random numbers
        yield lambda model: torch.compile(
            copy.deepcopy(model), backend="tilework", options={"freeze": request.param == "frozen"}
        )


@pytest.mark.parametrize("name", BODIES)
def test_it_does_what_eager_does(name, speed_up, runs):
    reference = Model(BODIES[name]).eval()
    model = speed_up(reference)
    assert_same_calls(model, reference)
    assert len(runs) >= 3
    assert model.calls == reference.calls


def test_state_survives_a_pickle():
    reference = Model(keeps_state).eval()
    model = accelerate(reference, fuse=True)
    assert_same_calls(model, reference)
    assert_same_calls(pickle.loads(pickle.dumps(model)), reference)


def test_other_layouts_and_sizes(speed_up, runs):
    reference = Model(returns_aliases).eval()
    model = speed_up(reference)
    assert_same_calls(model, reference, torch.channels_last)
    assert_same_calls(model, reference, shapes=[(2, 3, 5, 7), (3, 3, 9, 4), (1, 3, 1, 1)])
    reference.to(memory_format=torch.channels_last)
    assert_same_calls(speed_up(reference), reference)
    assert len(runs) == 9


def test_a_shortcut_that_is_added_in_place_is_fused(speed_up, runs):
    def body(m, x):
        y = m.norm(m.conv(x))
        y += m.other(x)
        return F.relu6(y, inplace=True)

    reference = Model(body).eval()
    assert_same_calls(speed_up(reference), reference, shapes=[(1, 3, 6, 2)])
    assert [op[:6] for op in steps_of(runs)[0]] == ["Conv2D", "Conv2D"]


def test_hooks_come_and_go(runs):
    reference = Model(lambda m, x: m.norm(m.conv(x)).relu_()).eval()
    model, seen = accelerate(reference, fuse=True), []
    assert_same_calls(model, reference, shapes=[(1, 3, 6, 2)])
    hooks = [
        each.conv.register_forward_hook(lambda module, inputs, y: seen.append(y))
        for each in (model, reference)
    ]
    assert_same_calls(model, reference, shapes=[(1, 3, 6, 2)])
    torch.testing.assert_close(*seen, check_stride=True)
    for hook in hooks:
        hook.remove()
    assert_same_calls(model, reference, shapes=[(1, 3, 6, 2)])
    assert (len(seen), len(runs)) == (2, 3)


def test_a_global_hook_sees_every_module(runs):
    model, seen = accelerate(Model(lambda m, x: m.norm(m.conv(x))).eval(), fuse=True), []
    hook = nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module))
    with hook, torch.no_grad():
        model(torch.ones(1, 3, 6, 2))
    assert (seen, runs) == ([model.conv, model.norm, model], [])


@pytest.mark.skipif(torch.__version__ < "2.7", reason="each count needs a capture")
def test_a_count_of_calls_does_not_use_up_the_captures(runs):
    reference = Model(keeps_state).eval()
    assert_same_calls(accelerate(reference, fuse=True), reference, shapes=[(1, 3, 6, 2)] * 5)
    assert len({id(session) for session, _ in runs}) <= 3


def test_models_do_not_use_up_each_others_captures(runs):
    with torch._dynamo.config.patch(cache_size_limit=1):
        for name in ("scaled sum", "a copy"):
            reference = Model(BODIES[name]).eval()
            assert_same_calls(accelerate(reference, fuse=True), reference, shapes=[(1, 3, 6, 2)])
    assert len(runs) == 2


class Transform(GeneralizedRCNNTransform):
    def forward(self, x):
        return x + torch.compiler.is_dynamo_compiling()


def test_a_detectors_transform_is_not_captured(runs):
    reference = Model(lambda m, x: m.conv(m.transform(x))).eval()
    reference.transform = Transform(4, 8, [0], [1])
    model = accelerate(reference, fuse=True)
    for _ in range(2):
        assert_same_calls(model, reference, shapes=[(1, 3, 6, 2)])
        model.retrace()
    assert len(runs) == 2
    assert type(pickle.loads(pickle.dumps(model.transform))) is Transform


def test_a_fork_waits_for_another_threads_capture():
    python("""
import os, threading, time
import tilework.torch
from torch._dynamo.convert_frame import compile_lock

def capture():
    with compile_lock:
        begun.set()
        time.sleep(0.3)

begun = threading.Event()
threading.Thread(target=capture).start()
begun.wait()
if os.fork() == 0:
    os._exit(not compile_lock.acquire(blocking=False))
assert os.wait()[1] == 0
""")


def test_an_error_is_the_models_own():
    def body(m, x):
        if x.shape[2] > 4:
            raise KeyError("too tall")
        assert x.sum() > 0
        return m.conv(x).view(7)

    model = accelerate(Model(body).eval(), fuse=True)
    with torch.no_grad(), pytest.raises(KeyError, match="too tall"):
        model(torch.ones(1, 3, 5, 2))
    with torch.no_grad(), pytest.raises(AssertionError):
        model(-torch.ones(1, 3, 4, 2))
    with torch.no_grad(), pytest.raises(RuntimeError, match=r"^shape '\[7\]' is invalid"):
        model(torch.ones(1, 3, 4, 2))


@pytest.mark.parametrize(
    ("weight", "x", "mean", "variance", "scale"),
    [
        (1e3, 1e-3, 0, 1e-4, 100),  # the folded filter would overflow
        (1e-4, 5e4, 0, 1, 1e-4),  # or vanish
        (1, 1000.5, 1000, 0.011, 1),  # or cancel against the mean
    ],
)
@pytest.mark.parametrize("freeze", [False, True])
def test_a_norm_that_f16_cannot_fold_is_applied_in_f32(weight, x, mean, variance, scale, freeze):
    conv, norm = nn.Conv2d(1, 1, 1, bias=False), nn.BatchNorm2d(1)
    tensors = conv.weight, norm.running_mean, norm.running_var, norm.weight
    for tensor, value in zip(tensors, (weight, mean, variance, scale), strict=True):
        nn.init.constant_(tensor, value)
    model, x = nn.Sequential(conv, norm).half().eval(), torch.full((1, 1, 2, 2), x).half()
    with torch.no_grad():
        expected = copy.deepcopy(model).double()(x.double())
        torch.testing.assert_close(
            accelerate(model, fuse=True, freeze=freeze)(x).double(), expected, rtol=2e-3, atol=0
        )
