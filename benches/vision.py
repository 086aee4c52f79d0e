"""Times ggshape beside PyTorch and ONNX Runtime on ResNets and VAE decoding, all in f32.

Run it as `scripts/python benches/vision.py`. The first run builds ggshape and exports ONNX files.
"""

import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# PyTorch must load its own C++ library before ONNX Runtime loads the system's older one.
import torch

# isort: split
import onnxruntime
from programs import ROOT, build_ggshape, median_ms, read_options

sys.path.insert(0, str(ROOT / "scripts"))

from prepare_vision import RESNETS, VAE, download  # noqa: E402
from vision_reference import load_resnet, load_vae  # noqa: E402


@dataclass(frozen=True)
class Work:
    name: str
    model: str
    side: int
    repetitions: int

    def module(self) -> tuple[torch.nn.Module, torch.Tensor]:
        """What `ggshape bench --size` times, and an input for it."""
        if self.model != VAE:
            return load_resnet(download(self.model)), torch.randn(1, 3, self.side, self.side)
        vae, side = load_vae(download(VAE)), self.side // 8
        decoder = torch.nn.Sequential(vae.post_quant_conv, vae.decoder)
        return decoder.eval(), torch.randn(1, 4, side, side)


WORK = [
    Work("ResNet-18", RESNETS[0], 224, 20),
    Work("ResNet-50", RESNETS[1], 224, 10),
    Work("VAE decoding", VAE, 256, 1),
]


def ggshape(binary: Path, work: Work, threads: int) -> float:
    model = ["--model", download(work.model), "--threads", threads]
    arguments = ["bench", *model, "--size", work.side, "--repetitions", work.repetitions, "--json"]
    return float(json.loads(subprocess.check_output([binary, *map(str, arguments)]))["median_ms"])


def compare(binary: Path, work: Work, threads: int, rounds: int) -> list[float]:
    """The milliseconds of ggshape, PyTorch and ONNX Runtime."""
    module, example = work.module()
    if not (file := download(work.model) / f"{work.side}.onnx").exists():
        torch.onnx.export(module, (example,), file, input_names=["x"], verbose=False)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, settings, providers=["CPUExecutionProvider"])

    def one_round() -> tuple[float, float, float]:
        """The programs take turns, so that a noisy spell hits them all."""
        return (
            ggshape(binary, work, threads),
            median_ms(lambda: module(example), work.repetitions),
            median_ms(lambda: session.run(None, {"x": example.numpy()}), work.repetitions),
        )

    with torch.inference_mode():
        samples = [one_round() for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*samples, strict=True)]


def main() -> None:
    options, binary = read_options(__doc__), build_ggshape()
    torch.set_num_threads(options.threads)

    print("| Work | ggshape ms | PyTorch ms | ONNX Runtime ms | Speed against the faster |")
    print("|---|--:|--:|--:|--:|")
    for work in (work for work in WORK if options.only in work.name):
        ours, pytorch, onnx = compare(binary, work, options.threads, options.rounds)
        print(
            f"| {work.name}, {work.side} px | {ours:.1f} | {pytorch:.1f} | {onnx:.1f} "
            f"| {min(pytorch, onnx) / ours:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
