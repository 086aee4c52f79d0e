"""Records what timm and diffusers compute, for the parity tests to compare with."""

from pathlib import Path

import timm
import torch
from diffusers import AutoencoderKL
from PIL import Image
from safetensors.torch import save_file
from torchvision.transforms.functional import to_tensor


def record(folder: Path, **tensors: torch.Tensor) -> None:
    dense = {name: tensor.contiguous() for name, tensor in tensors.items()}
    save_file(dense, folder / "reference.safetensors")


def load_resnet(folder: Path) -> torch.nn.Module:
    model: torch.nn.Module = timm.create_model(f"local-dir:{folder}", pretrained=True)
    return model.eval().requires_grad_(False)


def load_vae(folder: Path) -> AutoencoderKL:
    return AutoencoderKL.from_pretrained(folder, low_cpu_mem_usage=False).requires_grad_(False)


def record_resnet(folder: Path, picture: Path) -> None:
    model = load_resnet(folder)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = transform(Image.open(picture).convert("RGB"))[None]
    record(folder, pixels=pixels, logits=model(pixels))


def record_vae(folder: Path, picture: Image.Image) -> None:
    model, pixels = load_vae(folder), to_tensor(picture)[None] * 2 - 1
    posterior = model.encode(pixels).latent_dist
    mean, log_variance = posterior.mode(), posterior.logvar
    decoded = model.decode(mean).sample
    record(folder, pixels=pixels, mean=mean, log_variance=log_variance, decoded=decoded)
