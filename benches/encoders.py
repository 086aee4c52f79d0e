"""Times ggshape beside ONNX Runtime and PyTorch on all-MiniLM-L6-v2, in f32, on the same threads.

Run it as `scripts/python benches/encoders.py`. Only ggshape's times include pooling.
"""

import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

# PyTorch needs a newer C++ library than ONNX Runtime would load first.
import torch

# isort: split
import onnxruntime
from huggingface_hub import hf_hub_download
from programs import ROOT, build_ggshape, measure, median_ms, read_options, run
from transformers import AutoModel

CHECKPOINT = ROOT / "target/checkpoints/embedders/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Work:
    batch: int
    tokens: int
    repetitions: int

    def __str__(self) -> str:
        return f"MiniLM {self.batch} x {self.tokens}"

    def inputs(self) -> dict[str, torch.Tensor]:
        ids = torch.randint(30000, (self.batch, self.tokens))
        mask, segments = torch.ones_like(ids), torch.zeros_like(ids)
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": segments}


WORK = [Work(1, 16, repetitions=200), Work(32, 128, repetitions=5)]


def ggshape(program: Path, work: Work, threads: int) -> float:
    model = ["--model", CHECKPOINT, "--threads", threads]
    sizes = ["--batch", work.batch, "--tokens", work.tokens, "--repetitions", work.repetitions]
    output, _ = measure(program, ["bench", *model, *sizes, "--json"])
    return float(json.loads(output)["median_ms"])


def onnx_runtime(file: str, work: Work, threads: int) -> float:
    # A session's threads spin while it lives, so each turn has its own.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    inputs = {name: tensor.numpy() for name, tensor in work.inputs().items()}
    return median_ms(lambda: session.run(None, inputs), work.repetitions)


def pytorch(model: torch.nn.Module, work: Work, threads: int) -> float:
    torch.set_num_threads(threads)
    inputs = work.inputs()
    with torch.inference_mode():
        return median_ms(lambda: model(**inputs), work.repetitions)


def main() -> None:
    options = read_options(__doc__)
    program, threads = build_ggshape(), options.threads
    run(sys.executable, "scripts/prepare_text_models.py", "--decoders")
    onnx = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model = AutoModel.from_pretrained(CHECKPOINT, dtype=torch.float32, add_pooling_layer=False)

    print("| Work | ggshape ms | ONNX Runtime ms | PyTorch ms | Speed against the faster |")
    print("|---|--:|--:|--:|--:|")
    for work in (work for work in WORK if options.only in str(work)):
        # The programs take turns, so that a noisy spell hits them all.
        rounds = [
            (
                ggshape(program, work, threads),
                onnx_runtime(onnx, work, threads),
                pytorch(model, work, threads),
            )
            for _ in range(options.rounds)
        ]
        times = [statistics.median(column) for column in zip(*rounds, strict=True)]
        cells = " | ".join(f"{cell:.2f}" for cell in [*times, min(times[1:]) / times[0]])
        print(f"| {work} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
