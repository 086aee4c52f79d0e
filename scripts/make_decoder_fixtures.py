"""Writes `tests/fixtures/decoders`: transformers' logits for the checkpoints of
`make_text_fixtures.py`, as they are and with other configs."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from reference import write_json
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM

FIXTURES = Path(__file__).parent.parent / "tests/fixtures"
OUT = FIXTURES / "decoders"
TOKENS = [position * 37 % 380 for position in range(60)]
# Every logit depends on the whole model, so a few for each position will do.
KEPT = 12

Config = dict[str, Any]


def older_rope(**scaling: object) -> Config:
    return {"rope_parameters": None, "rope_theta": 90.0, "rope_scaling": scaling}


SLIDING = {"use_sliding_window": True, "sliding_window": 7, "layer_types": None}
BLEND = {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
TRAINED = {"factor": 8.0, "original_max_position_embeddings": 16}
CHANGES: dict[str, dict[str, Config]] = {
    "llama2": {"older linear": older_rope(type="linear", factor=3.0)},
    "llama3": {
        "older llama3": older_rope(rope_type="llama3", **TRAINED, **BLEND),
        "yarn with a gain": older_rope(type="yarn", **TRAINED, attention_factor=1.5),
    },
    "mistral": {"no window": {"sliding_window": None}},
    "qwen2": {
        "an unused window": {**SLIDING, "use_sliding_window": False, "max_window_layers": 0},
        "a window from layer 1": {**SLIDING, "max_window_layers": 1},
    },
    "qwen3": {
        "listed windows": {**SLIDING, "layer_types": ["sliding_attention", "full_attention"]}
    },
    "gpt2": {"relu": {"activation_function": "relu"}},
}


def logits(family: str, config: Config) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(FIXTURES / "text" / family / "model.safetensors", folder)
        (Path(folder) / "config.json").write_text(json.dumps(config))
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        scores: torch.Tensor = model.requires_grad_(False)(torch.tensor([TOKENS])).logits
        return scores[0, :, :KEPT].contiguous()


def main() -> None:
    recorded, cases = {}, {}
    for family, changes in CHANGES.items():
        config = json.loads((FIXTURES / "text" / family / "config.json").read_text())
        recorded[family] = usual = logits(family, config)
        for name, change in changes.items():
            recorded[name] = logits(family, config | change)
            cases[name] = {"family": family, "change": change}
            moved = (recorded[name] - usual).abs().max() / usual.abs().max()
            assert (moved > 0.02) == ("unused" not in name), f"{name} would prove nothing"
    write_json(OUT / "cases.json", {"tokens": TOKENS, "cases": cases})
    save_file(recorded, OUT / "logits.safetensors")


if __name__ == "__main__":
    main()
