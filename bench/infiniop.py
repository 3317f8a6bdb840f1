"""infiniop's base operators, through ctypes, at the sizes of decoders and image networks."""

import ctypes as c
import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
import torch.nn.functional as F

from bench import client, machine
from bench.case import TYPES, Calls, Case, Measure

MEASURES = [
    Measure("infiniop over PyTorch", ("PyTorch",), ("infiniop",)),
    Measure("Matmul of one row, share of reading", ("reading",), ("infiniop",)),
]


def _random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def _arrays(arguments: tuple[object, ...]) -> list[object]:
    return [each.numpy() if isinstance(each, torch.Tensor) else each for each in arguments]


def _compare(name: str, peer: Callable[[], torch.Tensor], *arguments: object) -> Calls:
    """The first argument is the output."""
    expected, arrays = peer().clone(), _arrays(arguments)
    ours = client.Operator(name, *arrays).bind(*(a for a in arrays if isinstance(a, np.ndarray)))
    ours()
    tolerance = (1e-4 if expected.itemsize == 4 else 1e-2) * expected.abs().max().item()
    torch.testing.assert_close(arguments[0], expected, rtol=0, atol=tolerance)
    return {"infiniop": ours, "PyTorch": peer}


def _add(*shape: int) -> Calls:
    a, b, y, z = (_random(*shape) for _ in range(4))
    return _compare("Add", lambda: torch.add(a, b, out=z), y, a, b)


def _relu(*shape: int) -> Calls:
    x, y, z = (_random(*shape) for _ in range(3))
    return _compare("Relu", lambda: torch.clamp_min(x, 0, out=z), y, x)


def _expand(*shape: int) -> Calls:
    x, y, z = _random(shape[1], 1, shape[3]), _random(*shape), _random(*shape)
    return _compare("Expand", lambda: z.copy_(x), y, x)


def _rearrange(*shape: int) -> Calls:
    x = _random(*shape).transpose(0, 1)
    y, z = _random(*x.shape), _random(*x.shape)
    return _compare("Rearrange", lambda: z.copy_(x), y, x)


def _swiglu(tokens: int, inner: int) -> Calls:
    gate, up = _random(tokens, 2 * inner).chunk(2, 1)
    return _compare("SwiGLU", lambda: F.silu(gate).mul_(up), _random(tokens, inner), up, gate)


def _conv(channels: int, taps: int, *image: int) -> Calls:
    n, pad = len(image), taps // 2
    x, w = _random(1, channels, *image), _random(channels, channels, *[taps] * n)
    peer = functools.partial(getattr(F, f"conv{n}d"), x, w, padding=pad)
    return _compare("Conv", peer, x.clone(), x, w, (pad,) * n, (1,) * n, (1,) * n, c.c_uint64(n))


def _pool(kind: str, channels: int, *image: int) -> Calls:
    n, x = len(image), _random(1, channels, *image)
    peer = functools.partial(getattr(F, f"{kind.lower()}_pool{n}d"), x, 3, 2, 1)
    return _compare(f"{kind}Pool", peer, 0 * peer(), x, (3,) * n, (1,) * n, (2,) * n, c.c_uint64(n))


def _max_pool(*shape: int) -> Calls:
    return _pool("Max", *shape)


def _avg_pool(*shape: int) -> Calls:
    return _pool("Avg", *shape)


def _global_average(*shape: int) -> Calls:
    x = _random(*shape)
    return _compare("GlobalAvgPool", lambda: x.mean((2, 3), True), _random(*shape[:2], 1, 1), x)


def _matmul(m: int, k: int, n: int, transposed: bool = False, dtype: str = "f32") -> Calls:
    b = (_random(n, k).T if transposed else _random(k, n)).to(TYPES[dtype])
    a, y, z = (_random(m, size).to(b.dtype) for size in (k, n, n))
    calls = _compare("Matmul", lambda: torch.mm(a, b, out=z), y, 1.0, a, b, 0.0)
    return calls | ({"reading": machine.reading(b.nbytes)} if m == 1 else {})


def _gemm(m: int, k: int, n: int, beta: float) -> Calls:
    a, b, bias, z = _random(m, k), _random(n, k), _random(n), _random(m, n)
    peer = functools.partial(torch.addmm, bias, a, b.T, alpha=0.5, beta=beta, out=z)
    return _compare("GEMM", peer, z.clone(), a, b, bias, 0.5, beta, 0, 1)


def _mlp(tokens: int, hidden: int, inner: int) -> Calls:
    x, w3 = _random(tokens, hidden), _random(hidden, inner).T
    w12 = _random(2 * inner, hidden).T / hidden**0.5  # gates of a trained model's size

    def peer() -> torch.Tensor:
        gate, up = (x @ w12).chunk(2, 1)
        return F.silu(gate).mul_(up) @ w3

    return _compare("MLP", peer, x.clone(), x, w12, w3, 1.0, 0)


def _rms_norm(tokens: int, hidden: int) -> Calls:
    x, w = _random(tokens, hidden), _random(hidden)
    return _compare("RMSNorm", lambda: F.rms_norm(x, [hidden], w, 1e-5), x.clone(), x, w, 1e-5)


def _rope(tokens: int, heads: int, size: int) -> Calls:
    t, positions = _random(tokens, heads, size), torch.arange(tokens) + 5
    angles = _random(2048, size // 2)
    turns, pairs = torch.polar(torch.ones(1), angles), t.clone().view(torch.complex64)
    tables = (table.repeat_interleave(2, 1) for table in (turns.imag, turns.real))

    def peer() -> torch.Tensor:
        return pairs.mul_(turns[positions, None]).view(torch.float32)

    return _compare("RoPE", peer, t, positions.to(torch.uint64), *tables)


def _causal_softmax(heads: int, queries: int, keys: int) -> Calls:
    data, scores = (_random(heads, queries, keys) for _ in range(2))
    hidden = torch.ones(queries, keys, dtype=torch.bool).triu(keys - queries + 1)
    return _compare("CausalSoftmax", lambda: scores.masked_fill_(hidden, -np.inf).softmax(-1), data)


def _attention(heads: int, groups: int, size: int, tokens: int, position: int) -> Calls:
    end = position + tokens
    q, k, v = (
        _random(tokens, heads + 2 * groups, size).transpose(0, 1).split([heads, groups, groups])
    )
    keys, values = _random(2, groups, 2 * end, size)

    def peer() -> torch.Tensor:
        keys[:, position:end], values[:, position:end] = k, v
        operands = q[None], keys[None, :, :end], values[None, :, :end]
        y = F.scaled_dot_product_attention(*operands, is_causal=tokens > 1, enable_gqa=True)
        return y[0].transpose(0, 1)

    tensors = _random(tokens, heads, size), q, k, v, keys, values
    described = [client.describe(each.numpy()) for each in tensors]
    handle, made, pos = client.handle(), c.c_void_p(), c.c_uint64(position)

    def create() -> None:
        client.call("CreateAttentionDescriptor", handle, c.byref(made), *described, pos)
        client.call("DestroyAttentionDescriptor", made)

    return _compare("Attention", peer, *tensors, pos) | {"create and destroy": create}


def _random_sample(vocabulary: int, top_k: int) -> Calls:
    logits, result = 3 * _random(vocabulary), np.zeros(1, np.uint64)

    def peer() -> torch.Tensor:
        if top_k == 1:
            return logits.argmax()
        shares, indices = (logits / 0.7).softmax(0).topk(top_k)
        sums = shares.cumsum(0)
        kept = sums[torch.searchsorted(sums, 0.9).clamp(max=top_k - 1)]
        return indices[torch.searchsorted(sums, 0.6 * kept, right=True)]

    arrays = result, logits.numpy()
    ours = client.Operator("RandomSample", *arrays).bind(*arrays, 0.6, 0.9, top_k, 0.7)
    ours()
    torch.testing.assert_close(result.item(), peer().item())
    return {"infiniop": ours, "PyTorch": peer}


_CASES = {
    "elementwise": [
        (_add, 512, 2048),
        (_add, 16, 256, 56, 56),
        (_relu, 1, 64, 56, 56),
        (_relu, 16, 256, 56, 56),
        (_expand, 8, 64, 56, 56),
        (_rearrange, 512, 32, 64),
        (_rearrange, 2048, 1024),
        (_swiglu, 1, 5632),
        (_swiglu, 128, 5632),
    ],
    "images": [
        (_conv, 128, 5, 4000),
        (_conv, 64, 3, 56, 56),
        (_conv, 512, 1, 14, 14),
        (_conv, 32, 3, 16, 28, 28),
        *((pool, 128, 4000) for pool in (_max_pool, _avg_pool)),
        *((pool, 64, 112, 112) for pool in (_max_pool, _avg_pool)),
        *((pool, 32, 16, 56, 56) for pool in (_max_pool, _avg_pool)),
        (_global_average, 8, 2048, 7, 7),
        (_global_average, 1, 96, 112, 112),
    ],
    "products": [
        (_matmul, 1, 2048, 2048),
        (_matmul, 8, 2048, 2048),
        (_matmul, 16, 2048, 2048),
        (_matmul, 128, 2048, 2048),
        (_matmul, 1024, 1024, 1024),
        (_gemm, 197, 768, 3072, 1.0),
        (_gemm, 197, 768, 768, 0.5),
        (_mlp, 1, 2048, 5632),
        (_mlp, 4, 4096, 11008),
        (_mlp, 128, 2048, 5632),
    ],
    "decoder": [
        (_rms_norm, 1, 4096),
        (_rms_norm, 128, 4096),
        (_rope, 1, 32, 128),
        (_rope, 128, 32, 128),
        (_causal_softmax, 32, 1, 512),
        (_causal_softmax, 32, 256, 256),
        (_attention, 9, 3, 64, 1, 100),
        (_attention, 32, 8, 128, 1, 2000),
        (_attention, 32, 32, 128, 1, 500),
        (_attention, 32, 8, 64, 512, 0),
        (_random_sample, 32000, 1),
        (_random_sample, 128256, 50),
    ],
}


def cases() -> Iterator[Case]:
    for kind, rows in _CASES.items():
        for prepare, *sizes in rows:
            name = f"{prepare.__name__[1:]}.{'x'.join(map(str, sizes))}"
            yield Case("infiniop", name, kind, "f32", 1, 0, 0, functools.partial(prepare, *sizes))
    for dtype in ("f32", "f16"):
        for name, transposed in (("matmul.row", False), ("matmul.row.transposed", True)):
            prepare = functools.partial(_matmul, 1, 4096, 22016, transposed, dtype)
            yield Case("infiniop", name, "one row", dtype, 1, 0, 0, prepare)
