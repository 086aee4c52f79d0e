"""Prints how far MiniLM's quantised vectors are from its f32 ones, as JSON.

Run it as `distances.py GGSHAPE CHECKPOINT F32.onnx INT8.onnx`. The f32 vectors are ONNX Runtime's,
and all have a length of one.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from programs import ROOT
from tokenizers import Tokenizer


def sentences() -> list[str]:
    """Those of the licences, as these never change."""
    text = " ".join((ROOT / name).read_text() for name in ["LICENSE-APACHE", "LICENSE-MIT"])
    pieces = (piece.split() for piece in re.split(r"(?<=[.;:])\s", text))
    return [" ".join(words) for words in pieces if 5 <= len(words) <= 80]


def onnx_vectors(file: str, checkpoint: str, texts: list[str]) -> np.ndarray:
    """Each text goes alone, which gives int8 its finest scales."""
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(str(Path(checkpoint, "tokenizer.json")))

    def vector(text: str) -> np.ndarray:
        encoding = tokenizer.encode(text)
        # The tokenizer pads.
        ids = np.array([encoding.ids[: sum(encoding.attention_mask)]])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    return np.stack([vector(text) for text in texts])


def ggshape_vectors(program: str, checkpoint: str, texts: list[str]) -> np.ndarray:
    command = [program, "embed", "--model", checkpoint, "--weights", "q8_0"]
    output = subprocess.check_output(command, input="\n".join(texts), text=True)
    return np.array([json.loads(line) for line in output.splitlines()])


def main() -> None:
    program, checkpoint, *onnx_files = sys.argv[1:]
    texts = sentences()
    exact, theirs = (onnx_vectors(file, checkpoint, texts) for file in onnx_files)
    quantised = {"ours": ggshape_vectors(program, checkpoint, texts), "theirs": theirs}
    distances = {name: np.linalg.norm(rows - exact, axis=1) for name, rows in quantised.items()}
    print(json.dumps({name: each.tolist() for name, each in distances.items()}))


if __name__ == "__main__":
    main()
