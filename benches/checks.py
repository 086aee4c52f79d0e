"""The rows that are no race: what a new length costs, and what quantising loses."""

import statistics
import sys
from pathlib import Path

import files
from check_conversion import CONTEXT, perplexity
from programs import execute, figures, ggshape, llama_cpp, probes

NEW_LENGTH_COLUMNS = ["Extra ms", "Repeated call, ms", "Share"]
ACCURACY_COLUMNS = ["ggshape", "Peer", "Ratio"]
# Over a few chunks, rounding alone moves llama.cpp's own perplexity by 0.5%.
CHUNKS = 20


def new_length(model: str, length: int, threads: int, rounds: int) -> list[str]:
    if model == "MiniLM":
        subject = ["embedder", files.mini_lm()]
    else:
        subject = ["decoder", files.language_model(*model.split())]
    command = [probes(), "first-call", *subject, length, "--threads", threads]
    runs = [figures(*command) for _ in range(rounds)]
    extra, repeated = (
        statistics.median(r[key] for r in runs) for key in ["extra_ms", "repeated_ms"]
    )
    return [f"{extra:.2f}", f"{repeated:.2f}", f"{extra / repeated:.1%}"]


def compare(ours: float, peer: str, theirs: float) -> list[str]:
    return [f"{ours:.4f}", f"{peer} {theirs:.4f}", f"{ours / theirs:.4f}"]


def perplexities(weights: str, threads: int) -> list[str]:
    file = files.language_model("SmolLM2", weights)
    text = Path(execute("scripts/llama-cpp-source").output.strip(), "docs/build.md")
    ours = figures(probes(), "perplexity", file, text, CONTEXT, CHUNKS, "--threads", threads)
    programs = llama_cpp("llama-perplexity").parent
    theirs = perplexity(programs, file, "-t", str(threads), text=text, chunks=CHUNKS)
    return compare(ours["perplexity"], "llama.cpp", theirs)


def mean_distances() -> list[str]:
    onnx = [files.exported(name, 32, 128) / "model.onnx" for name in files.MINI_LM_ONNX]
    each = figures(sys.executable, "benches/distances.py", ggshape(), files.mini_lm(), *onnx)
    ours, theirs = (statistics.mean(each[name]) for name in ["ours", "theirs"])
    return compare(ours, "ONNX Runtime int8", theirs)
