"""Puts two ResNets, a VAE, a photo and their reference outputs in `target/checkpoints`.

The photo is scikit-learn's sample `china.jpg`, by danielbuechele on Flickr, under CC BY 2.0.
"""

import shutil
from importlib.resources import files
from pathlib import Path

from huggingface_hub import snapshot_download
from PIL import Image
from vision_reference import record_resnet, record_vae

OUT = Path(__file__).parent.parent / "target/checkpoints"
RESNETS = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]
VAE = "stabilityai/sd-vae-ft-mse"


def download(name: str) -> Path:
    folder = OUT / name.split("/")[1]
    if not any(folder.glob("*model.safetensors")):
        snapshot_download(name, allow_patterns=["config.json", "*.safetensors"], local_dir=folder)
    return folder


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(str(files("sklearn") / "datasets/images/china.jpg"), OUT / "photo.jpg")
    photo = Image.open(OUT / "photo.jpg")
    photo.save(OUT / "photo.png")
    # Sky, a roof and trees, so that tiles differ widely in their statistics.
    photo.resize((208, 144)).save(OUT / "small-photo.png")
    for name in RESNETS:
        record_resnet(download(name), OUT / "photo.png")
    record_vae(download(VAE), photo.resize((72, 48)))


if __name__ == "__main__":
    main()
