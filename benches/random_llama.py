"""Writes an f16 GGUF file of Llama-3.2-1B's shape, with random weights and a given tokenizer.

Run it as `random_llama.py TOKENIZER.gguf OUT.gguf`.
"""

import sys
from pathlib import Path

import gguf
import numpy as np

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS = 16, 2048, 8192, 32, 8
HEAD = WIDTH // HEADS
MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KV_HEADS * HEAD, WIDTH),
    "attn_v": (KV_HEADS * HEAD, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}


def copy_tokenizer(source: Path, writer: gguf.GGUFWriter) -> int:
    """Returns the size of the vocabulary."""
    fields = gguf.GGUFReader(source).fields
    for key, field in fields.items():
        if key.startswith("tokenizer."):
            writer.add_key_value(key, field.contents(), *field.types)
    return len(fields["tokenizer.ggml.tokens"].data)


def add_shape(writer: gguf.GGUFWriter, vocab: int) -> None:
    writer.add_block_count(LAYERS)
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(HEAD)
    writer.add_rope_freq_base(500_000)
    writer.add_vocab_size(vocab)


def add_weights(writer: gguf.GGUFWriter, vocab: int) -> None:
    # Every matrix is a window on one pool, which takes a tenth of the time and memory to make.
    random = np.random.default_rng(0)
    pool = (random.standard_normal(vocab * WIDTH, np.float32) * 0.02).astype(np.float16)
    ones = np.ones(WIDTH, np.float32)
    writer.add_tensor("token_embd.weight", pool.reshape(vocab, WIDTH))
    writer.add_tensor("output_norm.weight", ones)
    for layer in range(LAYERS):
        for name in ["attn_norm", "ffn_norm"]:
            writer.add_tensor(f"blk.{layer}.{name}.weight", ones)
        for name, (rows, columns) in MATRICES.items():
            window = pool[random.integers(pool.size - rows * columns) :][: rows * columns]
            writer.add_tensor(f"blk.{layer}.{name}.weight", window.reshape(rows, columns))


def main() -> None:
    tokenizer, out = map(Path, sys.argv[1:])
    writer = gguf.GGUFWriter(out, "llama")
    vocab = copy_tokenizer(tokenizer, writer)
    add_shape(writer, vocab)
    add_weights(writer, vocab)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
