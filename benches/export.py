"""Writes a folder with a model in the peers' formats, its inputs, and the size of the work.

Run it as `export.py FOLDER MODEL SIZE...`, where the model and its sizes are one of:
  resnet18.a1_in1k or resnet50.a1_in1k, and the side of the image
  sd-vae-ft-mse, and the side of the decoded image
  model.onnx or model_quantized.onnx, which are MiniLM, and the batch and length
  mlp, and the width of each layer
"""

import contextlib
import json
import sys
from collections import OrderedDict
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from torch.utils.flop_counter import FlopCounterMode


def image_model(name: str, side: int) -> tuple[torch.nn.Module, torch.Tensor]:
    """What `ggshape bench --size` times, and an input for it."""
    from prepare_vision import VAE, download
    from vision_reference import load_resnet, load_vae

    if name.startswith("resnet"):
        return load_resnet(download(f"timm/{name}")), torch.randn(1, 3, side, side)
    vae = load_vae(download(VAE))
    # pnnx cannot take parts that are named by numbers.
    decoder = torch.nn.Sequential(OrderedDict(mix=vae.post_quant_conv, decoder=vae.decoder))
    return decoder.eval(), torch.randn(1, 4, side // 8, side // 8)


def write_onnx(module: torch.nn.Module, example: torch.Tensor) -> None:
    torch.onnx.export(module, (example,), "model.onnx", input_names=["x"], verbose=False)
    np.savez("inputs.npz", x=example.numpy())
    with FlopCounterMode(display=False) as counter:
        np.save("expected.npy", module(example).numpy())
    weights = sum(weight.nbytes for weight in module.parameters())
    cost = {"float_ops": counter.get_total_flops(), "bytes_read": weights}
    Path("cost.json").write_text(json.dumps(cost))


def write_ncnn(module: torch.nn.Module, example: torch.Tensor) -> None:
    import pnnx

    pnnx.export(module, "model.pt", (example,), check_trace=False, fp16=False)
    for file in [Path("model.pt"), *Path().glob("*.pnnx.*"), *Path().glob("*.py")]:
        file.unlink()


def write_mlp(widths: list[int]) -> None:
    module = torch.nn.Sequential()
    for index, sides in enumerate(pairwise(widths), 1):
        if index > 1:
            module.add_module(f"relu{index}", torch.nn.ReLU())
        module.add_module(f"fc{index}", torch.nn.Linear(*sides))
    example = torch.randn(1, widths[0])
    write_onnx(module.eval().requires_grad_(False), example)
    # ggshape reads these two.
    save_file(module.state_dict(), "model.safetensors")
    np.save("x.npy", example.numpy())


def write_mini_lm(file: str, batch: int, length: int) -> None:
    # A fresh export runs a quarter slower than these files.
    Path("model.onnx").symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    ids = np.random.default_rng(0).integers(30_000, size=(batch, length))
    mask, segments = np.ones_like(ids), np.zeros_like(ids)
    np.savez("inputs.npz", input_ids=ids, attention_mask=mask, token_type_ids=segments)


def main() -> None:
    folder, model, sizes = Path(sys.argv[1]), sys.argv[2], list(map(int, sys.argv[3:]))
    torch.manual_seed(0)
    with contextlib.chdir(folder), torch.no_grad():
        if model == "mlp":
            write_mlp(sizes)
        elif model.endswith(".onnx"):
            write_mini_lm(model, *sizes)
        else:
            module, example = image_model(model, *sizes)
            write_onnx(module, example)
            write_ncnn(module, example)


if __name__ == "__main__":
    main()
