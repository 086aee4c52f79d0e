"""Checks that llama.cpp finds ggshape's conversions of SmolLM2 within 1% of its own, by perplexity.

Run it as `scripts/python scripts/check_conversion.py`. The first run builds llama.cpp.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
SMOLLM2 = ROOT / "target/checkpoints/smollm2"
TEXT, CONTEXT, CHUNKS = "LICENSE-APACHE", 512, 4


def run(*command: str | Path) -> str:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stderr}")
    return result.stdout.strip() or result.stderr


def perplexity(
    programs: Path, model: Path, *options: str, text: str | Path = TEXT, chunks: int = CHUNKS
) -> float:
    """llama.cpp's figure, over the text's first chunks."""
    sample: list[str | Path] = ["-f", text, "-c", str(CONTEXT), "--chunks", str(chunks)]
    progress = re.findall(
        r"\[\d+\]([\d.]+)", run(programs / "llama-perplexity", "-m", model, *sample, *options)
    )
    return float(progress[-1])


def main() -> None:
    run(sys.executable, "scripts/prepare_smollm2.py")
    run("cargo", "build", "--workspace", "--bin", "ggshape")
    programs = Path(run("scripts/llama-cpp-build", "llama-quantize", "llama-perplexity"))
    print("| Weights | ggshape | llama.cpp | Ratio |\n|---|--:|--:|--:|")
    for kind in ["f16", "q8_0", "q4_0"]:
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, "ours.gguf"), Path(scratch, "theirs.gguf")]
            run("target/debug/ggshape", "convert", "--model", SMOLLM2, "--weights", kind, files[0])
            run(programs / "llama-quantize", SMOLLM2 / "f16.gguf", files[1], kind)
            ours, theirs = (perplexity(programs, file) for file in files)
        print(f"| {kind} | {ours:.4f} | {theirs:.4f} | {ours / theirs:.4f} |", flush=True)
        if not 0.99 <= ours / theirs <= 1.01:
            sys.exit("that is more than 1% apart")


if __name__ == "__main__":
    main()
