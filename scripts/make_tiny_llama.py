"""Writes `tests/fixtures/tiny-llama`: a random Llama as shards and as GGUF, with its outputs."""

import json
import shutil
from pathlib import Path

import gguf
import torch
from reference import STORY, record
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM

OUT = Path(__file__).parent.parent / "tests/fixtures/tiny-llama"
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
CONFIG = LlamaConfig(
    vocab_size=300,
    hidden_size=64,
    intermediate_size=96,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=320,
    rms_norm_eps=1e-5,
    rope_parameters={"rope_type": "default", "rope_theta": 1000.0},
    tie_word_embeddings=True,
    initializer_range=0.15,
    eos_token_id=2,
)


def write_tokenizer() -> None:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=CONFIG.vocab_size,
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator([STORY], trainer)
    tokenizer.save(str(OUT / "tokenizer.json"), pretty=False)


def write_gguf(weights: dict[str, torch.Tensor]) -> None:
    writer = gguf.GGUFWriter(OUT / "model.gguf", "llama")
    writer.add_block_count(CONFIG.num_hidden_layers)
    writer.add_context_length(CONFIG.max_position_embeddings)
    writer.add_embedding_length(CONFIG.hidden_size)
    writer.add_feed_forward_length(CONFIG.intermediate_size)
    writer.add_head_count(CONFIG.num_attention_heads)
    writer.add_head_count_kv(CONFIG.num_key_value_heads)
    writer.add_rope_freq_base(CONFIG.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(CONFIG.rms_norm_eps)

    bpe = json.loads((OUT / "tokenizer.json").read_text())["model"]
    tokens = sorted(bpe["vocab"], key=bpe["vocab"].get)
    kinds = [gguf.TokenType.CONTROL if t in SPECIAL else gguf.TokenType.NORMAL for t in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in bpe["merges"]])
    writer.add_eos_token_id(CONFIG.eos_token_id)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, CONFIG.num_hidden_layers)
    for name, weight in weights.items():
        if "q_proj" in name or "k_proj" in name:
            # GGUF keeps the two values of each rotated pair next to each other.
            halves = weight.reshape(-1, 2, CONFIG.head_dim // 2, CONFIG.hidden_size)
            weight = halves.transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType["BF16" if weight.dim() == 2 else "F32"]
        data = gguf.quantize(weight.float().numpy(), kind)
        writer.add_tensor(f"{names[name.removesuffix('.weight')]}.weight", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(OUT, ignore_errors=True)
    model = LlamaForCausalLM(CONFIG).requires_grad_(False)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(-1.5, 1.5)
    model.bfloat16().save_pretrained(OUT, max_shard_size="100KB")
    write_tokenizer()
    write_gguf(dict(model.named_parameters()))
    record(OUT, OUT, STORY, positions=100, prompt="The keeper")


if __name__ == "__main__":
    main()
