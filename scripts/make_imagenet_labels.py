"""Writes the names of the 1,000 ImageNet classes, one a line, from timm's label files.

They are Princeton University's WordNet lemmas for the synsets that the ImageNet project chose.
"""

from pathlib import Path

from timm.data import ImageNetInfo

OUT = Path(__file__).parent.parent / "models/src/vision/imagenet.txt"

if __name__ == "__main__":
    info = ImageNetInfo("imagenet-1k")
    OUT.write_text("".join(f"{info.index_to_description(i)}\n" for i in range(info.num_classes())))
