"""Writes `tests/fixtures/porting`: the model that docs/porting.md ports, and its activations.

The `model.gguf` there is what that page's step 5 makes of them.
"""

import json
from pathlib import Path

import torch
from record_activations import record
from safetensors.torch import save_file
from torch import Tensor, nn

OUT = Path(__file__).parent.parent / "tests/fixtures/porting"
VOCAB, EMBED, HIDDEN, HEADS, LAYERS, TAGS = 50, 32, 64, 4, 4, 5


def rope(x: Tensor) -> Tensor:
    pairs = x.shape[-1] // 2
    angles = torch.arange(x.shape[-2])[:, None] * 10000.0 ** (-torch.arange(pairs) / pairs)
    a, b = x.chunk(2, -1)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1)


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(EMBED, 3 * EMBED)
        self.out = nn.Linear(EMBED, EMBED)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (t.unflatten(-1, (HEADS, -1)).transpose(1, 2) for t in self.qkv(x).chunk(3, -1))
        mixed = nn.functional.scaled_dot_product_attention(rope(q), rope(k), v)
        y: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return y


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.attn = nn.LayerNorm(EMBED), Attention()
        self.norm2, self.up = nn.LayerNorm(EMBED), nn.Linear(EMBED, HIDDEN)
        self.act, self.down = nn.GELU(), nn.Linear(HIDDEN, EMBED)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x))
        y: Tensor = x + self.down(self.act(self.up(self.norm2(x))))
        return y


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCAB, EMBED)
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.head = nn.Linear(EMBED, TAGS)

    def forward(self, tokens: Tensor) -> Tensor:
        scores: Tensor = self.head(self.blocks(self.embed(tokens)))
        return scores


def main() -> None:
    torch.manual_seed(0)
    model = Tagger().requires_grad_(False)
    # As small as a trained model's, beside which an epsilon matters.
    model.embed.weight *= 0.1
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.add_(0.2 * torch.randn_like(weight))
    OUT.mkdir(exist_ok=True)
    save_file(model.bfloat16().state_dict(), OUT / "model.safetensors")
    config = {"hidden_size": EMBED, "intermediate_size": HIDDEN, "num_attention_heads": HEADS}
    (OUT / "config.json").write_text(json.dumps(config | {"layer_norm_eps": 1e-5}) + "\n")
    record(model, OUT / "activations.safetensors", torch.randint(VOCAB, (1, 6)))


if __name__ == "__main__":
    main()
