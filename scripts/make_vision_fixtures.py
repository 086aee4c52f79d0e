"""Makes `tests/fixtures/vision`: tiny random checkpoints, pictures and reference outputs."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from PIL import ExifTags, Image
from safetensors.torch import save_file
from vision_reference import record, record_resnet, record_vae

OUT = Path(__file__).parent.parent / "tests/fixtures/vision"
DIFFUSERS_FILE = "diffusion_pytorch_model.safetensors"
OLD_NAMES = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}


def randomise(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Leaves no weight at a value that would hide a mistake. They are f16, to keep files small."""
    weights = model.eval().requires_grad_(False).state_dict()
    for name, weight in weights.items():
        if weight.dim() > 1:
            weight.normal_(0, 1.2 * weight[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            weight.uniform_(0.5, 1.5)
        elif weight.is_floating_point():
            weight.normal_(0, 0.2)
        weight.copy_(weight.half())
    return {name: w.half() if w.is_floating_point() else w for name, w in weights.items()}


def save(name: str, file: str, weights: dict[str, torch.Tensor], config: str) -> Path:
    (folder := OUT / name).mkdir()
    save_file(weights, folder / file)
    (folder / "config.json").write_text(json.dumps(json.loads(config)) + "\n")
    return folder


def pictures() -> Image.Image:
    """One picture of 64 colours and one of greys, each in several forms."""
    y, x = np.mgrid[:45, :70]
    waves = [np.sin(x / 5 + y / 9), np.cos(np.hypot(x - 20, y - 30) / 3), (x // 9 + y // 7) % 3 - 1]
    palette = Image.fromarray((np.dstack(waves) * 127 + 128).astype(np.uint8)).quantize(64)
    palette.save(OUT / "palette.png")
    (clean := palette.convert("RGB")).save(OUT / "clean.png")
    clean.convert("RGBA").save(OUT / "rgba.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    clean.transpose(Image.Transpose.ROTATE_90).save(OUT / "rotated.png", exif=exif)
    (grey := clean.convert("L")).save(OUT / "grey.png")
    grey.convert("RGB").save(OUT / "grey-clean.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(OUT / "grey-16.png")
    return clean


def resnet(name: str, architecture: str, layers: list[int], extra: dict[str, Any]) -> None:
    arguments = {"layers": layers, "channels": [2, 4, 4, 6]}
    config = {"architecture": architecture, "model_args": arguments, **extra}
    model = timm.create_model(architecture, num_classes=extra["num_classes"], **arguments)
    folder = save(name, "model.safetensors", randomise(model), json.dumps(config))
    record_resnet(folder, OUT / "clean.png")


def vae(name: str, picture: Image.Image, renames: dict[str, str], config: dict[str, Any]) -> None:
    levels = len(config["block_out_channels"])
    model = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * levels,
        up_block_types=["UpDecoderBlock2D"] * levels,
        norm_num_groups=2,
        **config,
    )
    weights = randomise(model)
    for new, old in renames.items():
        weights = {key.replace(new, old): weight for key, weight in weights.items()}
    record_vae(save(name, DIFFUSERS_FILE, weights, model.to_json_string()), picture)


def unet(name: str, sides: tuple[int, int], config: dict[str, Any]) -> None:
    crossed = len(config["block_out_channels"]) - 1
    model = UNet2DConditionModel(
        down_block_types=["CrossAttnDownBlock2D"] * crossed + ["DownBlock2D"],
        up_block_types=["UpBlock2D"] + ["CrossAttnUpBlock2D"] * crossed,
        cross_attention_dim=6,
        norm_num_groups=2,
        **config,
    )
    folder = save(name, DIFFUSERS_FILE, randomise(model), model.to_json_string())
    sample, text = torch.randn(2, model.config.in_channels, *sides), torch.randn(2, 5, 6)
    steps = torch.tensor([981.0, 12.5])
    record(folder, sample=sample, steps=steps, text=text, noise=model(sample, steps, text).sample)


def main() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    torch.manual_seed(0)
    picture = pictures()

    shrinking = {"input_size": [3, 33, 33], "crop_pct": 0.9, "interpolation": "bicubic"}
    shrinking |= {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    growing = {"input_size": [3, 48, 48], "crop_pct": 0.875, "interpolation": "bilinear"}
    growing |= {"mean": [0.5, 0.4, 0.3], "std": [0.5, 0.6, 0.7], "crop_mode": "squash"}
    resnet("basic", "resnet18", [2, 1, 3, 1], {"num_classes": 1000, "pretrained_cfg": shrinking})
    labels = {"num_classes": 3, "label_names": ["ash", "birch", "cedar"]}
    resnet("bottleneck", "resnet50", [1, 2, 1, 1], {**labels, "pretrained_cfg": growing})

    vae("vae", picture.crop((0, 0, 28, 20)), {}, {"block_out_channels": [4, 6, 8]})
    bare = {"use_quant_conv": False, "use_post_quant_conv": False, "latent_channels": 3}
    bare_deep = {**bare, "block_out_channels": [4, 6], "layers_per_block": 2}
    vae("vae-old-names", picture.crop((9, 9, 22, 28)), OLD_NAMES, bare_deep)

    unet("unet-conv", (8, 6), {"block_out_channels": [4, 8], "attention_head_dim": 2})
    linear = {
        "block_out_channels": [6, 4, 8],
        "attention_head_dim": [3, 1, 4],
        "transformer_layers_per_block": [1, 1, 2],
        "layers_per_block": 1,
        "use_linear_projection": True,
        "flip_sin_to_cos": False,
        "freq_shift": 1,
        "norm_eps": 1e-2,
        "in_channels": 5,
    }
    unet("unet-linear", (9, 7), linear)


if __name__ == "__main__":
    main()
