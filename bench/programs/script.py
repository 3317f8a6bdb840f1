"""`script.py NAME FOLDER ROUNDS`: each package, as its own manual uses it."""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SENTENCES = [
    " ".join(["The harbour lights came on as the last ferry left."] * (1 + i % 4))[: 30 + 9 * i]
    for i in range(16)
]


def fastembed(folder: Path) -> Callable[[], Any]:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    model = TextEmbedding(name, cache_dir=str(folder / "fastembed"))
    return lambda: np.array(list(model.embed(SENTENCES, batch_size=4))).tolist()


def sentence_transformers(folder: Path) -> Callable[[], Any]:
    from sentence_transformers import SentenceTransformer

    if not (path := folder / "sentence-transformer").exists():
        name, settings = "sentence-transformers/all-MiniLM-L6-v2", {"export": True}
        SentenceTransformer(name, backend="onnx", model_kwargs=settings).save(str(path))
    model = SentenceTransformer(str(path), backend="onnx")
    return lambda: model.encode(SENTENCES, batch_size=4).tolist()


def _exported(kind: Any, name: str, folder: Path) -> Any:
    if not (path := folder / f"optimum-{Path(name).name}").exists():
        kind.from_pretrained(name, export=True).save_pretrained(path)
    return kind.from_pretrained(path)


def smol(folder: Path) -> Callable[[], Any]:
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = _exported(ORTModelForCausalLM, name, folder)
    prompt = AutoTokenizer.from_pretrained(name)(SENTENCES[5], return_tensors="pt")
    return lambda: model.generate(**prompt, min_new_tokens=24, max_new_tokens=24).tolist()


def _voice() -> Any:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    return PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", file + e) for e in ("", ".json"))
    )


def _speak(voice: Any) -> Any:
    from piper import SynthesisConfig

    settings = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return np.concatenate(
        [part.audio_float_array for part in voice.synthesize(SENTENCES[5], settings)]
    )


def piper(folder: Path) -> Callable[[], Any]:
    voice = _voice()
    return lambda: _speak(voice)[::16].tolist()


def whisper(folder: Path) -> Callable[[], Any]:
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from scipy.signal import resample_poly
    from transformers import AutoProcessor

    name = "openai/whisper-tiny"
    model, processor = (
        _exported(ORTModelForSpeechSeq2Seq, name, folder),
        AutoProcessor.from_pretrained(name),
    )
    sound = resample_poly(_speak(_voice()), 16000, 22050)
    features = processor(sound, sampling_rate=16000, return_tensors="pt").input_features
    return lambda: processor.batch_decode(model.generate(features, max_new_tokens=40))


def magika(folder: Path) -> Callable[[], Any]:
    from magika import Magika

    model, files = Magika(), sorted(Path(json.__file__).parent.parent.glob("[a-c]*.py"))[:20]
    return lambda: [str(result.output.label) for result in model.identify_paths(files)]


def rapidocr(folder: Path) -> Callable[[], Any]:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr_onnxruntime import RapidOCR

    image, reader = Image.new("RGB", (960, 420), "white"), RapidOCR()
    text = "\n".join(sentence[:44] for sentence in SENTENCES[:6])
    ImageDraw.Draw(image).multiline_text(
        (30, 20), text, "black", ImageFont.load_default(36), spacing=30
    )
    return lambda: [line for _, line, _ in reader(np.array(image))[0]]


PROGRAMS = {
    "fastembed": fastembed,
    "sentence-transformers": sentence_transformers,
    "optimum, SmolLM2": smol,
    "optimum, Whisper": whisper,
    "magika": magika,
    "RapidOCR": rapidocr,
    "piper": piper,
}

if __name__ == "__main__":
    call = PROGRAMS[sys.argv[1]](Path(sys.argv[2]))
    result = call()
    print(
        json.dumps(
            [result, statistics.median(timeit.repeat(call, number=1, repeat=int(sys.argv[3])))]
        )
    )
