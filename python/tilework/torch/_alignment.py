"""Tensors whose elements lie at odd addresses, which PyTorch reads and the kernels refuse."""

from torch import Tensor


def aligned(x: Tensor) -> Tensor:
    """`x`, or a copy. A safetensors file whose header is not padded maps to such weights."""
    return x.clone() if x.data_ptr() % x.itemsize else x
