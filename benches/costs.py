"""What a piece of work must compute and read, and the least time that this takes here."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from programs import figures, ggshape, probes


@dataclass(frozen=True)
class Cost:
    """Only products count, and convolutions as direct ones, which Winograd's method can beat."""

    float_ops: float = 0
    byte_ops: float = 0
    bytes_read: float = 0

    def least_ms(self, threads: int) -> float | None:
        rates = limits(threads)
        if self.byte_ops and not rates.byte_ops:
            return None
        computing = self.float_ops / rates.float_ops + self.byte_ops / (rates.byte_ops or 1)
        return 1000 * max(computing, self.bytes_read / rates.bytes_read)


@cache
def limits(threads: int) -> Cost:
    """The most of each in a second, or zero for what has no probe on this processor."""
    rates = figures(probes(), "limits", "--threads", threads)
    return Cost(**{name: rate or 0 for name, rate in rates.items()})


def layer_matrices(header: dict[str, Any]) -> list[dict[str, Any]]:
    in_layers = (t for t in header["tensors"] if t["name"].startswith(("blk.", "encoder.layer.")))
    return [tensor for tensor in in_layers if len(tensor["shape"]) == 2]


def values(tensors: list[dict[str, Any]]) -> int:
    return sum(math.prod(tensor["shape"]) for tensor in tensors)


def transformer(products: float, attention: float, read: float, is_quantised: bool) -> Cost:
    """From the multiplications by weights, and the size of all pairs of a query and a key."""
    if is_quantised:
        return Cost(4 * attention, 2 * products, read)
    return Cost(4 * attention + 2 * products, 0, read)


def decoder(file: Path, tokens: int, calls: int, depth: int) -> Cost:
    """Each call reads the weights and a 16-bit KV cache once, and scores one token."""
    header = figures(ggshape(), "inspect", file, "--json")
    sizes = {key.partition(".")[2]: value for key, value in header["metadata"].items()}
    named, body = {t["name"]: t for t in header["tensors"]}, layer_matrices(header)
    head = named.get("output.weight", named["token_embd.weight"])

    heads = sizes["attention.head_count"]
    queried = sizes["block_count"] * sizes["embedding_length"] * (depth + (tokens + 1) / 2)
    cached = 2 * 2 * queried * sizes.get("attention.head_count_kv", heads) / heads
    read = calls * (sum(tensor["bytes"] for tensor in [*body, head]) + cached)
    products = tokens * values(body) + calls * values([head])
    return transformer(products, tokens * queried, read, body[0]["type"].startswith("q"))


def embedder(folder: Path, batch: int, length: int, is_quantised: bool) -> Cost:
    header = figures(ggshape(), "inspect", folder, "--json")
    config, weights = header["metadata"], values(layer_matrices(header))
    attention = batch * length**2 * config["num_hidden_layers"] * config["hidden_size"]
    read = weights * (1 if is_quantised else 4)
    return transformer(batch * length * weights, attention, read, is_quantised)
