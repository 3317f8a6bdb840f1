"""Every call sees the weights as they are, unless they were frozen."""

import copy
import gc
import io
import pickle
import weakref
from collections import UserDict
from dataclasses import dataclass

import pytest
import torch
from helpers import python, steps_of
from torch import nn

from tilework.torch import Conv2d, _packing, accelerate

pytestmark = pytest.mark.usefixtures("runs")
X = torch.linspace(-2, 3, 2 * 3 * 9 * 8).sin().reshape(2, 3, 9, 8)


def network():
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.SiLU()),
        *(nn.Conv2d(8, 6, 1), nn.Linear(8, 4)),
    )
    model[1].running_mean.normal_()
    return model.eval()


def compiled(model, freeze=False):
    model = copy.deepcopy(model)
    model.compile(backend="tilework", options={"freeze": True} if freeze else None)
    return model


WAYS = {
    "compile": compiled,
    "accelerate": accelerate,
    "fuse": lambda model, **settings: accelerate(model, fuse=True, **settings),
}


@torch.no_grad()
def assert_alike(model, reference, x=X):
    torch.testing.assert_close(model(x), reference(x), rtol=1e-4, atol=1e-5)


def change_one_element(tensor):
    tensor.detach().numpy().flat[tensor.numel() // 2] += 3


UNCOUNTED = {"data": lambda tensor: tensor.data.mul_(0.75), "numpy": change_one_element}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("edit", UNCOUNTED.values(), ids=UNCOUNTED)
def test_an_edit_that_pytorch_does_not_count_is_seen(edit, way):
    reference = network()
    model = WAYS[way](reference)
    assert_alike(model, reference)
    for pair in zip(model.state_dict().values(), reference.state_dict().values(), strict=True):
        if pair[0].is_floating_point():
            for tensor in pair:
                edit(tensor)
            assert_alike(model, reference)


def test_adapters_are_merged_and_swapped(tmp_path):
    import peft
    import transformers
    from peft.utils.hotswap import hotswap_adapter

    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    llama = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=32, num_hidden_layers=1, use_cache=False, **sizes)
    )
    lora = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    peft.get_peft_model(copy.deepcopy(llama), lora).save_pretrained(tmp_path)
    tokens, seen = torch.tensor([[3, 1, 4, 1, 5]]), []

    @torch.no_grad()
    def check(model):
        seen.append(torch.compile(model.eval(), backend="tilework")(tokens).logits)
        torch.testing.assert_close(seen[-1], model(tokens).logits, rtol=1e-4, atol=1e-5)

    check(llama)
    model = peft.get_peft_model(llama, lora)
    check(model)
    hotswap_adapter(model, tmp_path, "default", torch_device="cpu")
    check(model)
    check(model.merge_and_unload())
    assert min((seen[i] - seen[j]).abs().max() for i, j in ((0, 1), (1, 2), (0, 3))) > 1e-3


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_tensors_can_be_swapped_after_a_call(way, freeze):
    reference = network()
    model = WAYS[way](reference, freeze=freeze)
    for _ in range(2):
        assert_alike(model, reference)
        for each in (model, reference):
            for parameter in each.parameters():
                torch.utils.swap_tensors(parameter, nn.Parameter(parameter.detach() * -0.5))
    assert_alike(model, reference)


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_weights_at_odd_addresses_as_safetensors_maps_them(way, freeze):
    reference = network()
    model = WAYS[way](reference, freeze=freeze)
    for parameter in model.parameters():
        memory = bytearray(b"abc" + parameter.detach().numpy().tobytes())
        parameter.data = torch.frombuffer(memory, dtype=torch.float32, offset=3).view_as(parameter)
        assert parameter.data_ptr() % 4
    assert_alike(model, reference)
    torch.testing.assert_close(model(X), reference(X), rtol=1e-4, atol=1e-5)


def test_parameters_may_be_read_where_gradients_are_on_but_not_needed(runs):
    layer = nn.Linear(8, 3)

    def teacher(x):
        with torch.no_grad():
            return layer(x)

    torch.testing.assert_close(torch.compile(teacher, backend="tilework")(X), teacher(X))
    assert len(runs) == 1


def test_a_norm_joins_its_convolution_frozen_or_not(runs):
    reference = network()
    for freeze in (False, True):
        assert_alike(compiled(reference, freeze), reference)
    plain, frozen = ([op for op in steps if op != "Reshape"] for steps in steps_of(runs))
    assert plain == ["Conv2DBatchNormalization", "Conv2D", "MatMul"]
    assert frozen == ["Conv2D", "Conv2D", "MatMul"]


def test_a_frozen_filter_stays_packed_and_repack_sees_any_edit():
    model = Conv2d(3, 4, 3, freeze=True)
    with torch.no_grad():
        model(X)
        (packed,) = _packing.forms_of(model.weight)
        model(X[:1, :, 1:])
        assert _packing.forms_of(model.weight) == [packed]
        model.weight.data.zero_()
        model.repack()
        assert torch.equal(model(X)[0, :, 0, 0], model.bias)
    gone = weakref.ref(_packing.forms_of(model.weight)[0])
    del model, packed
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize("renew", ["retrace", "repack"])
def test_a_frozen_model_needs_a_call_after_an_uncounted_edit(renew):
    reference = network()
    model = accelerate(reference, fuse=True, freeze=True)
    assert_alike(model, reference)
    for each in (model, reference):
        each[3].weight.data.neg_()
    model.retrace() if renew == "retrace" else model[3].repack()
    assert_alike(model, reference)


@pytest.mark.parametrize("fuse", [False, True])
def test_freezing_is_pickled_and_can_be_undone(fuse):
    reference = network()
    model = accelerate(reference, fuse=fuse, freeze=True)
    assert_alike(model, reference)
    stored = io.BytesIO()
    torch.save(dict(model.named_parameters()), stored)
    stored.seek(0)
    torch.testing.assert_close(torch.load(stored), dict(reference.named_parameters()))
    model = pickle.loads(pickle.dumps(model))
    assert_alike(model, reference)
    assert _packing.forms_of(model[0].weight)
    accelerate(model, inplace=True)
    for each in (model, reference):
        each[0].weight.data.neg_()
    assert_alike(model, reference)
    assert not _packing.forms_of(model[0].weight)


def test_traces_hold_no_copy_of_the_weights_or_one_if_frozen():
    code = """
import torch

def resident():
    return int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]) / 2**17

torch.set_grad_enabled(False)
layers = [torch.nn.Linear(2048, 2048, dtype=torch.bfloat16) for _ in range(16)]  # 128 MB
torch.compile(torch.nn.Linear(2, 2), backend="tilework")(torch.ones(2, 2))
for freeze in (False, True):
    before, model = resident(), torch.nn.Sequential(*layers)
    fast = torch.compile(model, backend="tilework", dynamic=False, options={"freeze": freeze})
    for rows in (1, 5, 40):
        fast(torch.ones(rows, 2048, dtype=torch.bfloat16))
    print(resident() - before)
"""
    plain, frozen = map(float, python(code).split()[-2:])
    assert plain < 0.25
    assert 0.75 < frozen < 1.4


def test_freeze_is_true_or_false():
    with pytest.raises(TypeError, match="accelerate: freeze is 'no'; expected True or False"):
        accelerate(network(), freeze="no")
    with pytest.raises(TypeError, match="Conv2d: freeze is 0"):
        Conv2d(1, 1, 1, freeze=0)
    with pytest.raises(RuntimeError, match="freeze is 'no'"):
        torch.compile(network(), backend="tilework", options={"freeze": "no"})(X)


@dataclass
class Request:
    features: UserDict


class Served(nn.Linear):
    def forward(self, given):
        return super().forward(getattr(given, "features", given)["x"])


@pytest.mark.parametrize("wrap", [lambda features: features, Request], ids=["mapping", "dataclass"])
def test_fusion_finds_tensors_in_what_a_tokenizer_gives(wrap, runs):
    from transformers import BatchEncoding

    reference = Served(8, 3).eval()
    assert_alike(accelerate(reference, fuse=True), reference, wrap(BatchEncoding({"x": X})))
    assert len(runs) == 1
