"""`tilework generate`."""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilework.onnx
from tilework.cli.decoder import Decoder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="from ONNX Runtime's model builder or optimum"
    )
    parser.add_argument("prompt", metavar="PROMPT", help="the user's message")
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="within the folder (default: model.onnx)"
    )
    parser.add_argument("--system", metavar="TEXT", help="a system message")
    parser.add_argument(
        "--raw", action="store_true", help="continue the prompt, without the chat template"
    )
    parser.add_argument(
        "--max-tokens", type=int, default=256, metavar="N", help="to generate (default: 256)"
    )
    parser.add_argument(
        "--temperature", type=float, default=0, metavar="T", help="(default: 0, which is greedy)"
    )
    parser.add_argument(
        "--top-k", type=int, default=50, metavar="K", help="0 for all (default: 50)"
    )
    parser.add_argument("--top-p", type=float, default=1, metavar="P", help="(default: 1)")
    parser.add_argument("--seed", type=int, metavar="N", help="for repeatable sampling")
    parser.set_defaults(run=_generate)


def _generate(options: argparse.Namespace) -> int:
    _check(options)
    folder: Path = options.folder
    built = _settings(folder / "genai_config.json").get("model", {})
    config = _settings(folder / "config.json")
    path = _find_model(folder, options.model or built.get("decoder", {}).get("filename"))
    tokenizer = _load_tokenizer(folder)
    tokens = _encode(tokenizer, options)
    sources = built, config, _settings(folder / "generation_config.json")
    ends = {tokenizer.eos_token_id}.union(*(np.ravel(s.get("eos_token_id", [])) for s in sources))
    limits = (
        built.get("context_length"),
        *map(config.get, ("max_position_embeddings", "n_positions")),
    )
    context = next(filter(None, limits), sys.maxsize)
    if len(tokens) > context:
        raise ValueError(f"the prompt has {len(tokens)} tokens; expected at most {context}")
    room = min(options.max_tokens, context + 1 - len(tokens))

    decoder = Decoder(tilework.onnx.load(path, threads=options.threads))
    random, printer = np.random.default_rng(options.seed), _Printer(tokenizer, tokens)
    start = time.perf_counter()
    scores = decoder.scores_after(tokens)
    prompted, steps = time.perf_counter(), 0
    while (token := _choose(scores, options, random)) not in ends:
        printer.add(token)
        if steps + 1 == room:
            break
        scores = decoder.scores_after([token])
        steps += 1
    seconds = time.perf_counter() - prompted
    print(flush=True)
    print(
        f"The prompt of {len(tokens)} tokens took {prompted - start:.2f} s, with planning and "
        f"packing. Then {steps} more, at {steps / seconds:.1f} tokens a second.",
        file=sys.stderr,
    )
    return 0


def _check(options: argparse.Namespace) -> None:
    for flag, holds, expected in (
        ("max-tokens", options.max_tokens > 0, "at least 1"),
        ("temperature", 0 <= options.temperature < np.inf, "0 or more"),
        ("top-k", options.top_k >= 0, "0 or more"),
        ("top-p", 0 < options.top_p <= 1, "more than 0, and at most 1"),
    ):
        if not holds:
            value = getattr(options, flag.replace("-", "_"))
            raise ValueError(f"--{flag} is {value}; expected {expected}")
    if not options.folder.is_dir():
        raise ValueError(f"{options.folder} is not a folder; expected an exported model's")


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a JSON object: {error}") from None


def _find_model(folder: Path, named: Path | str | None) -> Path:
    if named is not None:
        return folder / named
    found = sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])
    usual = [path for path in found if path.name == "model.onnx"] or found
    if len(usual) != 1:
        names = [str(path.relative_to(folder)) for path in found] or "no .onnx file"
        raise ValueError(f"{folder} has {names}; expected one model, or --model")
    return usual[0]


def _load_tokenizer(folder: Path) -> Any:
    if not (folder / "tokenizer.json").exists():
        raise ValueError(f"{folder} has no tokenizer.json; expected the model's tokenizer")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # it warns that PyTorch is missing
    try:
        from transformers import PreTrainedTokenizerFast
    except ImportError:
        raise ImportError("generate needs a tokenizer: pip install 'tilework[generate]'") from None
    return PreTrainedTokenizerFast.from_pretrained(folder)


def _encode(tokenizer: Any, options: argparse.Namespace) -> list[int]:
    if options.raw or not tokenizer.chat_template:
        if options.system is not None:
            raise ValueError("--system is given, but no chat template is used")
        tokens = tokenizer.encode(options.prompt)
    else:
        from jinja2 import TemplateError

        roles = {"system": options.system, "user": options.prompt}
        chat = [{"role": role, "content": text} for role, text in roles.items() if text is not None]
        try:
            text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        except TemplateError as error:
            raise ValueError(f"the chat template refuses the messages: {error}") from None
        tokens = tokenizer.encode(text, add_special_tokens=False)
    if not tokens:
        raise ValueError("the prompt is empty; expected at least one token")
    return list(tokens)


def _choose(
    scores: NDArray[np.float32], options: argparse.Namespace, random: np.random.Generator
) -> int:
    best = int(scores.argmax())
    if not np.isfinite(scores[best]):
        raise ValueError(f"the model gives the score {scores[best]}; expected finite ones")
    if options.temperature == 0:
        return best
    count = min(options.top_k or len(scores), len(scores))
    tokens = np.argpartition(-scores, count - 1)[:count]
    tokens = tokens[np.argsort(-scores[tokens], kind="stable")]
    sums = np.exp((scores[tokens] - scores[best]).astype(float) / options.temperature).cumsum()
    kept = np.searchsorted(sums, options.top_p * sums[-1])
    return int(tokens[np.searchsorted(sums, random.random() * sums[kept])])


class _Printer:
    """A character may take several tokens, and a token's spacing may depend on those before it."""

    def __init__(self, tokenizer: Any, prompt: list[int]) -> None:
        from tokenizers.decoders import DecodeStream

        self._tokenizer = tokenizer.backend_tokenizer
        self._stream = DecodeStream(ids=prompt, skip_special_tokens=True)

    def add(self, token: int) -> None:
        print(self._stream.step(self._tokenizer, token) or "", end="", flush=True)
