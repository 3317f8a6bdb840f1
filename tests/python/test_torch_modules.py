"""`tilework.torch.Conv2d` and `accelerate`."""

import copy
import pickle
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from helpers import steps_of
from torch import nn
from torch.nn.utils import prune

import tilework as tw
from bench import models
from tilework.torch import Conv2d, _packing, accelerate

DATA = Path(__file__).parent / "data"
X = models.images(2, size=12)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_alike(model, reference, x=X):
    with torch.no_grad():
        torch.testing.assert_close(model(x), reference(x), rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": (2, 4), "padding": "same", "dilation": (3, 1)},
        {"kernel_size": 3, "padding": "valid", "stride": (2, 3), "bias": False},
        {"kernel_size": 3, "padding": (2, 1), "groups": 3},
    ],
)
def test_every_option(options, mode):
    reference = nn.Conv2d(3, 6, padding_mode=mode, **options)
    ours = Conv2d(3, 6, padding_mode=mode, **options)
    ours.load_state_dict(reference.state_dict())
    for x in (X, X[0], X[:0]):
        assert_alike(ours, reference, x)
    for module in (ours, reference):
        module(X).square().mean().backward()
    torch.testing.assert_close(ours.weight.grad, reference.weight.grad)


def step(optimiser, **options):
    def edit(model):
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        optimiser(model.parameters(), 0.1, **options).step()

    return edit


def first_conv(model):
    return next(module for module in model.modules() if isinstance(module, nn.Conv2d))


EDITS = {
    "sgd": step(torch.optim.SGD),
    "foreach": step(torch.optim.Adam, foreach=True),
    "fused": step(torch.optim.Adam, fused=True),
    "load": lambda m: m.load_state_dict({k: v * 2 for k, v in m.state_dict().items()}),
    "assign": lambda m: m.load_state_dict(
        {k: v * 2 for k, v in m.state_dict().items()}, assign=True
    ),
    "in place": lambda m: first_conv(m).weight.detach()[0].zero_(),
    "new data": lambda m: setattr(first_conv(m).weight, "data", first_conv(m).weight.detach() + 1),
    "no bias": lambda m: setattr(first_conv(m), "bias", None),
    "padding mode": lambda m: setattr(first_conv(m), "padding_mode", "reflect"),
    "statistics": lambda m: (m.train()(X * 3), m.eval()),
    "round trip": lambda m: m.half().float(),
    "new module": lambda m: setattr(m, "norm", nn.Identity()),
    "hook": lambda m: m.norm.register_forward_hook(lambda module, inputs, y: -y),
    "training norm": lambda m: m.norm.train(),
}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3)
        self.last = nn.Conv2d(3, 4, 1)

    def forward(self, x, scale=None):
        y = self.last(F.relu(self.norm(self.conv(x)) + x))
        return y, y.view(y.size(0), -1) * (1 if scale is None else scale)


@pytest.mark.parametrize("way", ["plain", "fused", "compiled"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@torch._dynamo.config.patch(skip_nnmodule_hook_guards=False)
def test_a_change_is_seen_even_if_frozen(edit, way, runs):
    reference = Block().eval()
    if way == "compiled":
        model = copy.deepcopy(reference)
        model.compile(backend="tilework", options={"freeze": True})
    else:
        model = accelerate(reference, fuse=way == "fused", freeze=True)
    assert_alike(model, reference)
    edit(model)
    edit(reference)
    assert_alike(model, reference)


def test_parameters_made_in_inference_mode_are_never_stale():
    with torch.inference_mode():
        model = accelerate(Block().eval(), fuse=True, freeze=True)
        model(X)
        model.last.weight.zero_()
        assert torch.equal(model(X)[0][0, :, 0, 0], model.last.bias)


class Named(nn.Conv2d):
    def describe(self):
        return "named"


class Doubling(nn.Conv2d):
    def forward(self, x):
        return 2 * super().forward(x)


def mixed():
    normalised = nn.utils.parametrizations.weight_norm(nn.Conv2d(3, 3, 1))
    return nn.Sequential(Named(3, 3, 1), nn.ReLU6(), Doubling(3, 3, 1), normalised, Block()).eval()


@pytest.mark.parametrize("fuse", [False, True])
def test_subclasses_keys_copies_and_types(fuse):
    reference = mixed()
    model = accelerate(reference, fuse=fuse)
    assert [isinstance(model[i], Conv2d) for i in (0, 2, 3)] == [True, False, False]
    assert model[0].describe() == "named"
    assert type(reference[0]) is Named
    assert list(model.state_dict()) == list(reference.state_dict())
    assert_alike(model, reference)
    assert_alike(model[1:], reference[1:])
    assert_alike(accelerate(model, fuse=True), reference)
    assert_alike(copy.deepcopy(model).double(), copy.deepcopy(reference).double(), X.double())
    assert copy.deepcopy(model).to("meta")(X.to("meta"))[0].shape == (2, 4, 12, 12)
    del model[3], reference[3]  # PyTorch pickles no parametrised module
    stored = pickle.dumps(model)
    assert b"_captured" not in stored
    assert_alike(pickle.loads(stored), reference)


def test_fusion_bypasses_no_forward_of_the_callers():
    class Negating(Conv2d):
        def forward(self, x):
            return -super().forward(x)

    reference = nn.Sequential(Negating(3, 3, 1), nn.ReLU(), nn.Conv2d(3, 3, 1), nn.ReLU()).eval()
    reference[3].forward = torch.sin
    assert_alike(accelerate(reference, fuse=True), reference)


def test_a_shared_convolution_absorbs_each_of_its_norms():
    conv, norms = nn.Conv2d(3, 3, 1), [nn.BatchNorm2d(3), nn.BatchNorm2d(3, eps=1)]
    reference = nn.Sequential(conv, norms[0], conv, norms[1]).eval()
    model = accelerate(reference, fuse=True)
    assert_alike(model, reference)


def test_a_stored_model_opens():
    model, x, expected = torch.load(DATA / "accelerated_format_1.pt", weights_only=False)
    with torch.no_grad():
        torch.testing.assert_close(model(x), expected)
    assert isinstance(model[0], Conv2d)
    assert not _packing.forms_of(model[0].weight)  # it opens unfrozen


def test_fusion_leaves_only_convolutions_and_gives_contiguous_results():
    reference = Block().eval()
    model = accelerate(reference, fuse=True)
    assert_alike(model, reference)
    with torch.no_grad(), torch.profiler.profile() as profile:
        assert model(X)[0].is_contiguous()
    assert not {"aten::batch_norm", "aten::relu", "aten::conv2d"} & {
        e.name for e in profile.events()
    }
    with torch.no_grad():
        torch.testing.assert_close(model(X, scale=3), reference(X, scale=3))
    assert model(X)[0].requires_grad


def test_a_term_that_broadcasts_is_added_apart():
    class Pooled(Block):
        def forward(self, x):
            mean = x.mean((2, 3), keepdim=True)
            return (self.conv(x) + mean).relu(), self.last(x) + 1

    reference = Pooled().eval()
    assert_alike(accelerate(reference, fuse=True), reference)


@pytest.mark.parametrize("edit", ["fused", "load", "assign", "round trip"])
def test_fusion_runs_linear_layers(edit, runs):
    reference = nn.Sequential(nn.Linear(12, 5), nn.Linear(5, 1, bias=False)).eval()
    model = accelerate(reference, fuse=True, freeze=True)
    for x in (X, X.mT, X[0, 0, 0], X[:0]):
        assert_alike(model, reference, x)
    assert steps_of(runs) == [["MatMul", "MatMul"]] * 3
    EDITS[edit](model)
    EDITS[edit](reference)
    assert_alike(model, reference)


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize(
    "change", [nn.utils.weight_norm, lambda conv: prune.l1_unstructured(conv, "weight", 0.5)]
)
def test_computed_weights(change, fuse):
    reference = Block().eval()
    change(reference.conv)
    reference.kept = [reference.last.weight * 2]
    model = accelerate(reference, fuse=fuse, freeze=True)
    assert_alike(model, reference)
    for each in (model, reference):
        EDITS["sgd"](each)
    assert_alike(model, reference)


@pytest.mark.parametrize("fuse", [False, True])
def test_direct_keeps_an_outlier_to_its_own_windows(fuse):
    reference = nn.Sequential(nn.Conv2d(32, 32, 3)).eval()
    x = torch.randn(1, 32, 24, 24)
    x[0, :, 0, 0] = 1e6
    model = pickle.loads(pickle.dumps(accelerate(reference, fuse=fuse, algorithm="direct")))
    for mode in (torch.no_grad, torch.enable_grad):
        with mode():
            assert (model(x) - reference(x)).flatten(2)[..., 1:].abs().max() < 1e-5
            assert "winograd" not in tw.last_plan()
    with pytest.raises(ValueError, match="accelerate: algorithm is 'fast'; expected 'auto' or"):
        accelerate(reference, algorithm="fast")


@pytest.mark.parametrize("fuse", [False, True])
def test_under_compile_export_and_autocast(fuse):
    reference = Block().eval()
    model = accelerate(reference, fuse=fuse)
    assert_alike(torch.compile(model, fullgraph=True, backend="aot_eager"), reference)
    exported = torch.export.export(model, (X,))
    assert "tilework.conv2d" in str(exported.graph)
    assert_alike(exported.module(), reference)
    with torch.no_grad(), torch.autocast("cpu"):
        torch.testing.assert_close(model(X), reference(X), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "resnext50_32x4d", "convnext_tiny"])
def test_networks_match_pytorch(name, runs):
    reference, x = models.make_model(name), models.images(2)
    with torch.no_grad():
        expected = reference(x)
        allowed = 3e-4 * expected.abs().max().item()
        assert (expected[0] - expected[1]).abs().max() > 30 * allowed
        for fuse in (False, True):
            tw.clip([0])
            actual = accelerate(reference, fuse=fuse, freeze=name == "resnext50_32x4d")(x)
            assert len(runs) == 1 if fuse else not tw.last_plan().startswith("clip")
            torch.testing.assert_close(actual, expected, rtol=0, atol=allowed)
