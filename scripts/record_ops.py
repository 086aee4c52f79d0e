"""Writes `tests/fixtures/ops.safetensors`: inputs, weights, and PyTorch's results for them in f64.

These settle the conventions: padding, pooling, resizing, ties, RoPE and the layers' weight layouts.
"""

import itertools
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import LlamaConfig
from transformers.models.bloom.modeling_bloom import build_alibi_tensor
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding, apply_rotary_pos_emb

OUT = Path(__file__).parent.parent / "tests/fixtures"
Tensors = dict[str, Tensor]


def noise(*shape: int) -> Tensor:
    return torch.randn(*shape, dtype=torch.float32).double()


def axes(x: Tensor) -> Tensors:
    """`x` is [2, 3, 5, 7]."""
    ties, other = x.round(), x.flip(0, 3)
    orders = itertools.permutations(range(4))
    return {
        **{f"permute.{''.join(map(str, order))}": x.permute(order) for order in orders},
        "sum": x.sum(1),
        "mean": x.mean(2),
        "var": x.var(0, unbiased=False),
        "max": x.amax(1),
        "min": x.amin(3),
        "argmax": ties.argmax(2),
        "argmin": ties.argmin(1),
        "topk": x.topk(2, 2).values,
        "softmax": x.softmax(1),
        "log_softmax": (x * 40).log_softmax(2),
        "l2_norm": F.normalize(x, dim=1),
        "maximum": x.maximum(other),
        "minimum": x.minimum(other),
        "where": torch.where((x > 0) & ~(other >= 1) | (x < -1), x, 2 - other),
        "masked_fill": x.masked_fill(x[0, 0] < 0, 9),
        "by_name": x * x.sum((0, 2))[:, None] - 1 / x[:, 0, :, :1].exp().unsqueeze(1),
        "slices": x[:, 1:, 1:4, ::2].flip(2).roll(-1, 3),
        "joins": torch.stack([torch.cat([x, x[:, :1]], 1)] * 3, 2),
        "repeats": x.repeat(1, 2, 1, 1).repeat_interleave(2, 3),
        "index_copy": x.index_copy(2, torch.tensor([4, 1]), other[:, :, :2]),
        "matmul": x @ other.transpose(2, 3) @ x[0, 0],
        "einsum": torch.einsum("bchw,bdhw,c->dbc", x, other, x[0, :, 0, 0]),
        "einsum_outer": torch.einsum("bchw,d->wd", x, x[0, :, 0, 0]),
    }


def images(x: Tensor) -> Tensors:
    even = x[:, :, :4, :6]
    windows = even.permute(0, 2, 3, 1).reshape(2, 2, 2, 3, 2, 3).transpose(2, 3)
    results = {
        "max_pool": F.max_pool2d(x, 3, 2, 1),
        "max_pool_ceil": F.max_pool2d(x, (2, 4), 2, ceil_mode=True),
        "avg_pool": F.avg_pool2d(x, 3, 2, 1),
        "max_pool1d": F.max_pool1d(x[0], 3, 2, 1),
        "avg_pool1d": F.avg_pool1d(x[0], 2, 1),
        "global": F.adaptive_avg_pool2d(x, 1).flatten(1) + F.adaptive_max_pool2d(x, 1).flatten(1),
        "pixel_unshuffle": F.pixel_unshuffle(even, 2),
        "window_partition": windows.reshape(12, 4, 3),
    }
    for mode in ["constant", "reflect", "replicate", "circular"]:
        results[f"pad.{mode}"] = F.pad(x[:1], (3, 1, 3, 1), mode)
    for name, mode, corners in [
        ("nearest", "nearest", None),
        ("bilinear", "bilinear", False),
        ("aligned", "bilinear", True),
    ]:
        for size in [(10, 14), (3, 23), (1, 4)]:
            resized = F.interpolate(x[:1], size, mode=mode, align_corners=corners)
            results[f"resize.{name}.{size[0]}"] = resized
    return results


def attention() -> Tensors:
    q, k, v, bias = noise(2, 5, 6, 4), noise(2, 7, 2, 4), noise(2, 7, 2, 3), noise(6, 5, 7)
    lead = torch.arange(7) - torch.arange(2, 7)[:, None]
    real = torch.tensor([[1, 1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1, 1]]).bool()
    slopes = build_alibi_tensor(torch.ones(1, 2), 6, torch.float64)[:, :, 1:]

    def attend(mask: Tensor | None, scale: float | None = None) -> Tensor:
        heads = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        result = F.scaled_dot_product_attention(*heads, mask, scale=scale, enable_gqa=True)
        return result.transpose(1, 2)

    visible = real[:, None, None] & (bias[0] > -1)
    return {
        "q": q,
        "k": k,
        "v": v,
        "bias": bias,
        "real": real,
        "attention.cross": attend(None, 0.9),
        "attention.causal": attend(lead <= 0),
        "attention.window": attend((lead <= 0) & (lead > -3)),
        "attention.padding": attend((lead <= 0) & real[:, None, None]),
        "attention.masks": attend(visible),
        "attention.biased": attend(bias.masked_fill(~visible, -torch.inf)),
        "attention.alibi": attend(-slopes * lead.abs()),
    }


def rope() -> Tensors:
    x, positions = noise(1, 4, 2, 16), torch.tensor([[0, 1, 37, 200]])
    context = {"original_max_position_embeddings": 64}
    kinds: dict[str, dict[str, Any]] = {
        "default": {},
        "linear": {"factor": 4.0},
        "llama3": {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **context},
        "yarn": {"factor": 4.0, **context},
    }

    def turn(x: Tensor, kind: str) -> Tensor:
        parameters = {"rope_type": kind, "rope_theta": 500.0, **kinds[kind]}
        config = LlamaConfig(
            head_dim=x.shape[-1], max_position_embeddings=256, rope_parameters=parameters
        )
        cos, sin = LlamaRotaryEmbedding(config)(x, positions)
        turned: Tensor = apply_rotary_pos_emb(x, x, cos, sin, unsqueeze_dim=2)[0]
        return turned

    as_halves = x.view(1, 4, 2, 8, 2).transpose(3, 4).flatten(3)
    angles = torch.tensor([0.0, 2.5, 999.0])[:, None] * 1e4 ** -(torch.arange(4.0).double() / 3)
    return {
        "heads": x,
        **{f"rope.{kind}": turn(x, kind) for kind in kinds},
        "rope.partial": torch.cat([turn(x[..., :6], "default"), x[..., 6:]], 3),
        "rope.adjacent": turn(as_halves, "default").view(1, 4, 2, 2, 8).transpose(3, 4).flatten(3),
        "timesteps": F.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, 1)),
    }


class Block(nn.Module):
    """A ResNet's basic block, as torchvision names its parts."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut if stride > 1 else [])

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return F.relu(y + self.downsample(x))


def layers(x: Tensor) -> tuple[Tensors, Tensors]:
    """The weights, and the results."""
    on_images = {
        "conv": nn.Conv2d(3, 4, (2, 3), (1, 2), (0, 2), (3, 1)),
        "depthwise": nn.Conv2d(3, 6, 3, 1, 1, groups=3),
        "uneven": nn.Conv2d(3, 2, 3, 2),
        "up": nn.ConvTranspose2d(3, 2, 3, 2, 1, 1),
        "up_grouped": nn.ConvTranspose2d(3, 6, (2, 3), (3, 2), (0, 2), groups=3, dilation=(1, 2)),
        "layer_norm": nn.LayerNorm(7),
        "group_norm": nn.GroupNorm(3, 3),
        "batch_norm": nn.BatchNorm2d(3),
    }
    on_signals = {
        "conv1d": nn.Conv1d(5, 4, 3, 2, 2, 2),
        "up1d": nn.ConvTranspose1d(5, 2, 10, 5, 3),
    }
    others = {
        "mha": nn.MultiheadAttention(6, 2, batch_first=True),
        "encoder": nn.TransformerEncoderLayer(
            6, 2, 9, 0, "gelu", batch_first=True, norm_first=True
        ),
        "resnet": nn.Sequential(Block(3, 4, 2), Block(4, 4, 1), Block(4, 4, 1)),
    }
    everything = nn.ModuleDict(on_images | on_signals | others).eval().requires_grad_(False)
    for name, weight in everything.state_dict().items():
        if weight.is_floating_point():
            weight.uniform_(0.2 if "running_var" in name else -0.7, 0.7)
    weights = {name: weight.clone() for name, weight in everything.state_dict().items()}
    everything.double()

    tokens, padding = x[:, 0, :, :6], torch.arange(5) >= torch.tensor([[5], [3]])
    results = {name: layer(x) for name, layer in on_images.items()}
    results |= {name: layer(x[0]) for name, layer in on_signals.items()}
    torch.backends.mha.set_fastpath_enabled(False)
    return weights, results | {
        "uneven": on_images["uneven"](F.pad(x, (0, 1, 0, 1))),
        "mha": others["mha"](tokens, x[:, 1, :3, :6], x[:, 1, :3, :6])[0],
        "encoder": others["encoder"](tokens, src_key_padding_mask=padding),
        "resnet": others["resnet"](x).mean((2, 3)),
    }


def main() -> None:
    torch.manual_seed(0)
    x = noise(2, 3, 5, 7)
    weights, results = layers(x)
    results |= {"x": x} | axes(x) | images(x) | attention() | rope()
    stored = {name: result.float().contiguous().clone() for name, result in results.items()}
    save_file(stored, OUT / "ops.safetensors")
    save_file(weights, OUT / "layers.safetensors")


if __name__ == "__main__":
    main()
