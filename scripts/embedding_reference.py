"""Records what sentence-transformers computes, for the parity tests to compare with."""

from pathlib import Path

import torch
from reference import AWKWARD_TEXTS, STORY
from sentence_transformers import SentenceTransformer

# The last is longer than any model's limit.
TEXTS = [*AWKWARD_TEXTS, "The Keeper ROSE at five", "a [SEP] b [MASK]", STORY[:90], STORY * 3]


def vectors(folder: Path) -> torch.Tensor:
    """Each text is embedded alone, so that no padding is involved."""
    model = SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.float32})
    return torch.stack([model.encode(text, convert_to_tensor=True) for text in TEXTS])
