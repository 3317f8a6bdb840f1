"""Writes a Llama-style model's weights for decoder.c: `python decoder_weights.py MODEL FILE`.

MODEL is a folder or a name that transformers can load. FILE gets seven i64 sizes, and then f32
values in the order in which decoder.c takes them.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM

name, path = sys.argv[1:]
model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
config, body = model.config, model.model
if config.model_type != "llama" or config.attention_bias or config.mlp_bias:
    sys.exit(f"{name} is not a Llama without biases")
head_size = body.layers[0].self_attn.head_dim


def as_neighbours(weight: torch.Tensor) -> torch.Tensor:
    """transformers rotates a head's two halves against each other, and RoPE its neighbours."""
    return weight.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)


tensors = [torch.tensor(config.rms_norm_eps), body.rotary_emb.inv_freq, body.embed_tokens.weight]
for layer in body.layers:
    attention, mlp = layer.self_attn, layer.mlp
    q, k = as_neighbours(attention.q_proj.weight), as_neighbours(attention.k_proj.weight)
    tensors += [layer.input_layernorm.weight, q, k, attention.v_proj.weight]
    tensors += [attention.o_proj.weight, layer.post_attention_layernorm.weight]
    tensors += [mlp.gate_proj.weight, mlp.up_proj.weight, mlp.down_proj.weight]
tensors += [body.norm.weight, model.lm_head.weight]

sizes = [len(body.layers), config.vocab_size, config.hidden_size, config.intermediate_size]
sizes += [config.num_attention_heads, config.num_key_value_heads, head_size]
with Path(path).open("wb") as file:
    np.array(sizes, np.int64).tofile(file)
    for tensor in tensors:
        tensor.numpy().tofile(file)
