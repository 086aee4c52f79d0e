"""Records what transformers computes for a language model, for the parity tests to compare with."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

AWKWARD_TEXTS = [
    "",
    "  two leading spaces",
    "café naïve Ångström",
    "東京は晴れ",
    "🦀 crabs 👩‍🔬",
    "It's  3.14159, isn't it?\r\n\n\tIn   2024: x²",
    "<|im_start|>user\nHi<|im_end|>",
]


def write_json(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(value) + "\n")


def record(folder: Path, out: Path, text: str, positions: int, prompt: str) -> None:
    """Writes the logits of `text`'s first tokens, a greedy completion, and awkward texts' ids."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    tokens = tokenizer.encode(text).ids[:positions]
    assert len(tokens) == positions, "the text is too short"
    save_file({"logits": model(torch.tensor([tokens])).logits[0]}, out / "logits.safetensors")

    prompt_tokens = tokenizer.encode(prompt).ids
    output = model.generate(torch.tensor([prompt_tokens]), max_new_tokens=48, do_sample=False)
    new_tokens = [
        t for t in output[0, len(prompt_tokens) :].tolist() if t != model.config.eos_token_id
    ]
    reference = {
        "tokens": tokens,
        "prompt": prompt,
        "completion": {
            "prompt_tokens": prompt_tokens,
            "tokens": new_tokens,
            "text": tokenizer.decode(new_tokens),
        },
        "texts": {text: tokenizer.encode(text).ids for text in AWKWARD_TEXTS},
    }
    write_json(out / "reference.json", reference)


STORY = """The lighthouse stood on a ledge of grey rock, three miles from the nearest village. Its
keeper rose at five each morning, wound the clockwork, trimmed the wick and wrote the weather in a
ledger that went back to 1874. In winter the supply boat came only twice a month, so she grew beans
in the lantern room and kept four hens behind the oil store. One evening in November the barometer
fell faster than she had ever seen it fall. By midnight the waves were breaking over the gallery,
and the whole tower hummed like a glass rubbed with a wet finger. She saw a green light to the
west, then a red one, and knew that a ship was turning towards the reef. There was no telephone and
no time. She carried the spare lamp down 212 steps, tied herself to the iron rail, and swung the
light from side to side until her arms were numb. At dawn the sea was empty and calm. A week later
the boat brought flour, paraffin, and a letter from a captain in Bergen, who wished to know her name
and whether she would accept a barrel of salted herring with the thanks of nineteen men."""
