"""Puts GPT-2 and a BERT embedder in `target/checkpoints`, with their references' outputs.

Name others by their Hugging Face ids, and the ignored tests of `--test text` check those too.
"""

import argparse
from pathlib import Path

from embedding_reference import TEXTS, vectors
from huggingface_hub import snapshot_download
from reference import STORY, record, write_json

OUT = Path(__file__).parent.parent / "target/checkpoints"
GPT_2 = "openai-community/gpt2"
MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"


def fetch(kind: str, name: str) -> Path:
    folder = OUT / kind / name.split("/")[-1]
    if not (folder / "reference.json").exists():
        files = ["*.json", "*.txt", "model.safetensors"]
        others = ["onnx/*", "openvino/*", "coreml/*"]
        snapshot_download(name, allow_patterns=files, ignore_patterns=others, local_dir=folder)
    return folder


def prepare_decoder(name: str) -> Path:
    folder = fetch("decoders", name)
    if not (folder / "reference.json").exists():
        record(folder, folder, STORY, positions=100, prompt="Once upon a time, in a small village,")
    return folder


def prepare_embedder(name: str) -> Path:
    folder = fetch("embedders", name)
    if not (folder / "reference.json").exists():
        write_json(folder / "reference.json", {"texts": TEXTS, "vectors": vectors(folder).tolist()})
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decoders", nargs="*", default=[GPT_2], metavar="ID")
    parser.add_argument("--embedders", nargs="*", default=[MINI_LM], metavar="ID")
    options = parser.parse_args()
    for name in options.decoders:
        prepare_decoder(name)
    for name in options.embedders:
        prepare_embedder(name)


if __name__ == "__main__":
    main()
