"""Times language models on a GPU beside llama.cpp and PyTorch. `scripts/test-cuda` runs it."""

import argparse
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import files
import works
from contest import Contest, Program

MODELS = ["SmolLM2", "Llama 1B"]
WEIGHTS = ["f16", "Q8_0", "Q4_0"]
# A GPU does the work, and the table's other figures are about the CPU.
THREADS, SHOWN_CELLS = 1, [0, 2, 3]


def contest(
    options: argparse.Namespace, model: str, weights: str, prefill: int, decode: int
) -> tuple[str, Contest]:
    work = works.language(model, weights, prefill, decode)
    on_cpu = work.set_up(THREADS)
    placement = ["--backend", options.backend.resolve(), "--device", options.device]
    ours = replace(on_cpu.ours, command=[*on_cpu.ours.command, *placement])
    peers = {
        "llama.cpp": [
            replace(setup, command=[options.llama_bench.resolve(), *setup.command[1:], "-ngl", 999])
            for setup in on_cpu.peers["llama.cpp"]
        ]
    }
    if (model, weights) == ("SmolLM2", "f16"):
        script = [sys.executable, "benches/torch_decoder.py", files.CHECKPOINTS / "smollm2"]
        peers["PyTorch"] = [Program([*script, options.torch_device, prefill, decode])]
    return work.name, Contest(ours, peers, tokens=on_cpu.tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", type=Path, required=True, help="a backend library")
    parser.add_argument("--device", required=True, help="one of its devices")
    parser.add_argument("--torch-device", required=True, help="PyTorch's name for that device")
    parser.add_argument("--llama-bench", type=Path, required=True, help="built for that device")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--weights", nargs="+", choices=WEIGHTS, default=WEIGHTS)
    parser.add_argument("--prefill", type=int, default=512, help="tokens in the prompt")
    parser.add_argument("--decode", type=int, default=128, help="tokens, one after another")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print("| Work | ggshape | Peers | Speed against the fastest |\n|---|---|---|---|")
    sizes = [(options.prefill, 0), (0, options.decode)]
    for model, weights, (prefill, decode) in product(options.models, options.weights, sizes):
        name, entrants = contest(options, model, weights, prefill, decode)
        cells = entrants.cells(THREADS, options.rounds, skips_passes_too=False)
        print("|", " | ".join([name, *(cells[at] for at in SHOWN_CELLS)]), "|", flush=True)


if __name__ == "__main__":
    main()
