"""Decoders of four families, as ONNX Runtime's model builder and llama.cpp take them.

SmolLM2 is pretrained. The others have seeded weights, which take as long to multiply by.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import huggingface_hub
import tokenizers
import torch
import transformers

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_COMMON = {"max_position_embeddings": 8192, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}

# The published models' layers, but fewer of them, and a smaller vocabulary.
_SEEDED = {
    "Qwen2.5": lambda: transformers.Qwen2Config(
        vocab_size=32768,
        hidden_size=896,
        intermediate_size=4864,
        num_hidden_layers=8,
        num_attention_heads=14,
        num_key_value_heads=2,
        tie_word_embeddings=True,
        **_COMMON,
    ),
    "Qwen3": lambda: transformers.Qwen3Config(
        vocab_size=32768,
        hidden_size=1024,
        intermediate_size=3072,
        num_hidden_layers=8,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=128,
        tie_word_embeddings=True,
        **_COMMON,
    ),
    "Gemma 2": lambda: transformers.Gemma2Config(vocab_size=16384, num_hidden_layers=2, **_COMMON),
}
FAMILIES = ("SmolLM2", *_SEEDED)


def smol_snapshot() -> Path:
    wanted = ["*.json", "*.safetensors", "*.txt"]
    return Path(huggingface_hub.snapshot_download(SMOL, allow_patterns=wanted))


def save_seeded(config: Any, folder: Path) -> Path:
    """In bf16, as checkpoints are, and with a tokenizer of bytes."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(config)
    model.to(torch.bfloat16).save_pretrained(folder)
    specials = ["<pad>", "<start>", "<end>"]
    words = [*specials, *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    bytewise = tokenizers.Tokenizer(tokenizers.models.BPE({w: i for i, w in enumerate(words)}, []))
    bytewise.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = tokenizers.decoders.ByteLevel()
    bytewise.add_special_tokens(specials)
    template = "{% for m in messages %}<start>{{ m.role }}:{{ m.content }}<end>{% endfor %}<start>"
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=bytewise, eos_token="<end>", chat_template=template
    ).save_pretrained(folder)
    return folder


def checkpoint(family: str, folder: Path) -> Path:
    if family == "SmolLM2":
        return smol_snapshot()
    path = folder / family / "checkpoint"
    return (
        path if (path / "tokenizer_config.json").exists() else save_seeded(_SEEDED[family](), path)
    )


def builder_arguments(source: Path, output: Path, precision: str, *extra: str) -> list[str]:
    arguments = ["-i", source, "-o", output, "-c", output / "cache", "-p", precision, "-e", "cpu"]
    return [*map(str, arguments), *(("--extra_options", *extra) if extra else ())]


def build(source: Path, output: Path, *extra: str) -> Path:
    """In 4 bits, at accuracy level 4."""
    if not (output / "genai_config.json").exists():
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        command += builder_arguments(source, output, "int4", *extra)
        done = subprocess.run(command, capture_output=True, text=True)  # it logs every node
        if done.returncode != 0:
            raise RuntimeError(f"the model builder failed: {done.stderr[-2000:]}")
    return output / "model.onnx"


def write_gguf(source: Path, path: Path) -> Path:
    """Every matrix in Q4_0, and no tokenizer."""
    if path.exists():
        return path
    import gguf

    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    config = model.config
    architecture = next(a for a, name in gguf.MODEL_ARCH_NAMES.items() if name == config.model_type)
    size = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, config.model_type)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(size)
    writer.add_value_length(size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(float(config.rope_parameters["rope_theta"]))
    if config.model_type == "gemma2":
        writer.add_attn_logit_softcapping(config.attn_logit_softcapping)
        writer.add_final_logit_softcapping(config.final_logit_softcapping)
        writer.add_sliding_window(config.sliding_window)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values, kind = parameter.detach().numpy(), None
        if config.model_type == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours in this family.
            halves = values.reshape(-1, 2, size // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        if config.model_type == "gemma2" and name.endswith("norm.weight"):
            values = values + 1
        if values.ndim == 2:
            kind = gguf.GGMLQuantizationType.Q4_0
            values = gguf.quantize(values, kind)
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return partial.replace(path)
