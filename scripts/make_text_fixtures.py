"""Writes `tests/fixtures/text`: a tiny checkpoint for each family and form of tokenizer, with
llama.cpp's conversion of it and transformers' tokens, and what transformers' samplers keep."""

import importlib
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import transformers
from chat_reference import CONVERSATIONS, record_chat
from reference import AWKWARD_TEXTS, STORY, write_json
from safetensors.torch import load_file, save_file
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split
from transformers.convert_slow_tokenizer import generate_merges

ROOT = Path(__file__).parent.parent
OUT = ROOT / "tests/fixtures/text"
TEXTS = [*AWKWARD_TEXTS, "The keeper" + " " * 11 + "rose at 1874", "cafe\u0301", STORY[:200]]
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SIZES = {
    "vocab_size": 384,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 128,
    "initializer_range": 0.3,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GATED = {**SIZES, "intermediate_size": 24, "num_key_value_heads": 1}

HEADED = """{{- bos_token }}
{%- for message in messages %}
  {% if message.role == 'system' and not loop.first %}
    {{ raise_exception('The system message goes first') }}
  {% endif %}
{{ message.role.title() }}: {{ message.content | trim }}<|im_end|>
{% endfor %}
{% if tools is none and strftime_now('%Y') | int > 2000 %}
{% generation %}{{ {'b': [1, true, none], 'a': "<é'>"} | tojson }}{% endgeneration %}
{{ {'b': [], 'a': ['é']} | tojson(indent=2, sort_keys=true, ensure_ascii=true) }}
{% endif %}
Assistant:"""
BRACKETED = (
    "{{ bos_token }}{% for m in messages %}{% if m['role'] == 'assistant' %}"
    "{{ ' ' + m['content'].strip() + eos_token }}{% else %}[INST] {{ m['content'] }} [/INST]"
    "{% endif %}{% endfor %}"
)


def byte_level(digits: str | None, special: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    words = [Split(Regex(WORDS.replace("DIGITS", digits)), "isolated")] if digits else []
    spell = ByteLevel(add_prefix_space=False, use_regex=not digits)
    tokenizer.pre_tokenizer = Sequence([*words, spell])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=340,
        special_tokens=special,
        initial_alphabet=ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([STORY, " 1874" * 9], trainer)
    return tokenizer


def llama_3_tokenizer(folder: Path) -> None:
    tokenizer = byte_level(r"\p{N}{1,3}", ["<|done|>", "<|begin_of_text|>", "<|im_end|>"])
    tokenizer.model.ignore_merges = True
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<|begin_of_text|> $A", special_tokens=[("<|begin_of_text|>", 1)]
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    # transformers lets `tokenizer.json` overrule `add_bos_token`.
    roles = {"bos_token": "<|begin_of_text|>", "eos_token": "<|im_end|>", "add_bos_token": False}
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": HEADED}
    write_json(folder / "tokenizer_config.json", settings | roles)
    write_json(folder / "generation_config.json", {"eos_token_id": [0, 2]})


def qwen_tokenizer(folder: Path) -> None:
    tokenizer = byte_level(r"\p{N}", ["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens(["<think>"])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_json(folder / "tokenizer_config.json", {"bos_token": None, "eos_token": "<|im_end|>"})
    (folder / "chat_template.jinja").write_text(HEADED.replace("bos_token", "'<|im_start|>'"))


def gpt_2_tokenizer(folder: Path) -> None:
    byte_level(None, ["<|endoftext|>"]).model.save(str(folder))


def sentencepiece_tokenizer(folder: Path) -> None:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*STORY.splitlines(), *[" " * 9] * 9]),
        model_writer=model,
        model_type="bpe",
        vocab_size=380,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    roles = {"bos_token": "<s>", "eos_token": {"content": "</s>", "__type": "AddedToken"}}
    settings = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "legacy": True}
    write_json(folder / "tokenizer_config.json", settings | roles | {"chat_template": BRACKETED})


def resaved_sentencepiece_tokenizer(folder: Path) -> None:
    sentencepiece_tokenizer(folder)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    vocab = {pieces.id_to_piece(index): index for index in range(len(pieces))}
    merges = generate_merges(vocab, {text: pieces.get_score(vocab[text]) for text in vocab})
    tokenizer = transformers.LlamaTokenizer(vocab, merges, add_bos_token=True, legacy=True)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "tokenizer.model").unlink()


def rope(kind: str, **settings: float) -> dict[str, Any]:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 500.0, **settings}}


TRAINED = {"factor": 4.0, "original_max_position_embeddings": 32}
LLAMA_3 = rope("llama3", **TRAINED, low_freq_factor=1.0, high_freq_factor=4.0)
FAMILIES = {
    "llama2": (
        transformers.LlamaConfig(
            **GATED | {"vocab_size": 380}, **rope("linear", factor=2.0), attention_bias=True
        ),
        resaved_sentencepiece_tokenizer,
        "default",
    ),
    "llama3": (
        transformers.LlamaConfig(**GATED, **LLAMA_3, tie_word_embeddings=True),
        llama_3_tokenizer,
        "llama-bpe",
    ),
    "mistral": (
        transformers.MistralConfig(**GATED, sliding_window=24),
        sentencepiece_tokenizer,
        "default",
    ),
    "qwen2": (
        transformers.Qwen2Config(**GATED, **rope("yarn", **TRAINED, beta_fast=16.0)),
        qwen_tokenizer,
        "qwen2",
    ),
    "qwen3": (transformers.Qwen3Config(**GATED, head_dim=16), qwen_tokenizer, "qwen2"),
    "gpt2": (
        transformers.GPT2Config(**SIZES | {"bos_token_id": 0, "eos_token_id": 0}, n_ctx=128),
        gpt_2_tokenizer,
        "gpt-2",
    ),
}


def write_weights(folder: Path, config: transformers.PreTrainedConfig) -> None:
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for weight in (weight for weight in model.parameters() if weight.dim() == 1):
        weight.uniform_(-1, 1)
    model.half().save_pretrained(folder)


def resave_as_first_published(file: Path) -> None:
    """GPT-2's names had no prefix, and its masks were among its weights."""
    weights = {name.removeprefix("transformer."): t.clone() for name, t in load_file(file).items()}
    save_file(weights | {"h.0.attn.bias": torch.ones(1, 1, 4, 4)}, file)


def convert_with_llama_cpp(folder: Path, pre_tokenizer: str) -> None:
    conversion = importlib.import_module("conversion")
    gguf = importlib.import_module("gguf")
    architecture = json.loads((folder / "config.json").read_text())["architectures"][0]
    family = conversion.get_model_class(architecture)
    # It knows pre-tokenizers by a hash, which only the published vocabularies give.
    family.get_vocab_base_pre = lambda *_: pre_tokenizer
    family(folder, gguf.LlamaFileType.MOSTLY_F16, folder / "llama-cpp.gguf").write()


def record_tokens(folder: Path) -> None:
    reference: dict[str, Any] = {}
    if (file := folder / "tokenizer.model").exists():
        pieces = sentencepiece.SentencePieceProcessor(model_file=str(file))
        reference["texts"] = {text: pieces.encode(text, add_bos=True) for text in TEXTS}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        reference["texts"] = {text: tokenizer.encode(text) for text in TEXTS}
        if tokenizer.chat_template:
            reference["chats"] = [record_chat(tokenizer, messages) for messages in CONVERSATIONS]
    write_json(folder / "reference.json", reference)


def record_sampling() -> None:
    scores, prompt = torch.randn(1, 600) * 3, torch.randint(600, (1, 200))
    cases = []
    for penalty, temperature, k, p, least in [
        (1.0, 0.8, 600, 1.0, 0.0),
        (1.0, 2.0, 7, 1.0, 0.0),
        (1.0, 1.0, 600, 0.8, 0.0),
        (1.0, 1.5, 600, 1.0, 0.2),
        (1.6, 1.3, 40, 0.7, 0.02),
    ]:
        steps = [
            transformers.RepetitionPenaltyLogitsProcessor(penalty),
            transformers.TemperatureLogitsWarper(temperature),
            transformers.TopKLogitsWarper(k),
            transformers.TopPLogitsWarper(p),
            transformers.MinPLogitsWarper(least),
        ]
        kept = transformers.LogitsProcessorList(steps)(prompt, scores.clone()).softmax(-1)
        probabilities = [float(f"{share:.4g}") for share in kept[0].tolist()]
        cases.append([[penalty, temperature, k, p, least], probabilities])
    recorded = {"scores": scores[0].tolist(), "prompt": prompt[0].tolist(), "cases": cases}
    write_json(OUT / "sampling.json", recorded)


def main() -> None:
    llama_cpp = subprocess.check_output([ROOT / "scripts/llama-cpp-source"], text=True).strip()
    sys.path[:0] = [llama_cpp, f"{llama_cpp}/gguf-py"]
    torch.manual_seed(0)
    shutil.rmtree(OUT, ignore_errors=True)
    for name, (config, write_tokenizer, pre_tokenizer) in FAMILIES.items():
        write_weights(OUT / name, config)
        write_tokenizer(OUT / name)
        record_tokens(OUT / name)
        convert_with_llama_cpp(OUT / name, pre_tokenizer)
    resave_as_first_published(OUT / "gpt2/model.safetensors")
    record_sampling()


if __name__ == "__main__":
    main()
