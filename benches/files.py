"""The models' files, each downloaded or made when it is first asked for."""

import shutil
import sys
from pathlib import Path

from programs import ROOT, ggshape, llama_cpp, prepare

CHECKPOINTS = ROOT / "target/checkpoints"
# In f32, and in int8.
MINI_LM_ONNX = ["model.onnx", "model_quantized.onnx"]
IMAGE_MODELS = {
    "ResNet-18": "resnet18.a1_in1k",
    "ResNet-50": "resnet50.a1_in1k",
    "VAE": "sd-vae-ft-mse",
}


def checkpoint(name: str, script: str, *arguments: str) -> Path:
    """These scripts write a checkpoint's reference outputs last."""
    if not any((folder := CHECKPOINTS / name).glob("reference.*")):
        prepare(sys.executable, f"scripts/{script}", *arguments)
    return folder


def mini_lm() -> Path:
    return checkpoint("embedders/all-MiniLM-L6-v2", "prepare_text_models.py", "--decoders")


def image_model(name: str) -> Path:
    return checkpoint(IMAGE_MODELS[name], "prepare_vision.py")


def language_model(name: str, weights: str) -> Path:
    """A GGUF file of SmolLM2, GPT-2 or the Llama 1B, quantised by llama.cpp."""
    if name == "Llama 1B":
        return random_llama(weights)
    if name == "SmolLM2":
        folder = checkpoint("smollm2", "prepare_smollm2.py")
    else:
        folder = checkpoint("decoders/gpt2", "prepare_text_models.py", "--embedders")
    if not (source := folder / "f16.gguf").exists():
        prepare(ggshape(), "convert", "--model", folder, "--weights", "f16", source)
    if not (file := source.with_stem(weights)).exists():
        quantise(source, file)
    return file


def random_llama(weights: str) -> Path:
    if not (file := CHECKPOINTS / f"random-1b/{weights}.gguf").exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        tokenizer, source = language_model("SmolLM2", "f16"), file.with_stem("source")
        prepare(sys.executable, "benches/random_llama.py", tokenizer, source)
        quantise(source, file)
        source.unlink()
    return file


def quantise(source: Path, file: Path) -> None:
    partial = file.with_suffix(".partial")
    prepare(llama_cpp("llama-quantize"), source, partial, file.stem)
    partial.rename(file)


def exported(*arguments: object) -> Path:
    """The folder that `export.py` writes for these arguments."""
    folder = ROOT / "target/peers/exports" / "-".join(map(str, arguments))
    if not folder.exists():
        partial = folder.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        prepare(sys.executable, "benches/export.py", partial, *arguments)
        partial.rename(folder)
    return folder
