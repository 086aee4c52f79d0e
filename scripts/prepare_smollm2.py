"""Puts SmolLM2, its GGUF form and transformers' outputs for it in `target/checkpoints`."""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from reference import STORY, record

ROOT = Path(__file__).parent.parent
OUT = ROOT / "target/checkpoints/smollm2"


def main() -> None:
    if (OUT / "reference.json").exists():
        return
    files = ["*.json", "merges.txt", "model.safetensors"]
    snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files, local_dir=OUT)
    llama_cpp = subprocess.check_output([ROOT / "scripts/llama-cpp-source"], text=True).strip()
    converter = Path(llama_cpp) / "convert_hf_to_gguf.py"
    options = ["--outtype", "f16", "--outfile", str(OUT / "f16.gguf")]
    subprocess.run([sys.executable, converter, OUT, *options], check=True, capture_output=True)
    record(OUT, OUT, STORY, positions=200, prompt="Once upon a time, in a small village,")


if __name__ == "__main__":
    main()
