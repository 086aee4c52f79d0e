"""Writes `tests/fixtures/embedders`: a tiny BERT as it was first published and as
sentence-transformers saves it today, and the vectors that it gives with other settings."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from embedding_reference import TEXTS, vectors
from reference import STORY, write_json
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from tokenizers import Tokenizer, models, pre_tokenizers, processors

OUT = Path(__file__).parent.parent / "tests/fixtures/embedders"
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
LETTERS = sorted(set(STORY + "KROSEé東") - set(" \n"))
WORDS = [*SPECIAL, *LETTERS, *(f"##{letter}" for letter in LETTERS), "the", "The", "keeper"]
WIDTH = 16

Files = dict[str, Any]


def write_old(folder: Path) -> None:
    """It has a prefix, heads, a buffer, `gamma` and `beta`, and only `vocab.txt`."""
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 80}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), hidden_size=WIDTH, intermediate_size=24, **sizes
    )
    config.save_pretrained(folder)
    weights = {"bert.embeddings.position_ids": torch.arange(80)[None]}
    for name, weight in transformers.BertForPreTraining(config).named_parameters():
        name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        weights[name] = torch.randn_like(weight) * 0.3 + ("gamma" in name)
    save_file(weights, folder / "model.safetensors")
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")


def write_new(folder: Path) -> None:
    steps = [Transformer(str(OUT / "old"), max_seq_length=50), Pooling(WIDTH, "cls"), Normalize()]
    SentenceTransformer(modules=steps).save(str(folder), create_model_card=False)


def modules(*names: str) -> Files:
    steps = [
        {"idx": at, "name": str(at), "path": f"{at}_{name}" if at else ""}
        | {"type": f"sentence_transformers.models.{name}"}
        for at, name in enumerate(["Transformer", *names])
    ]
    return {"modules.json": steps}


def flags(*modes: str) -> Files:
    config = {"word_embedding_dimension": WIDTH} | {f"pooling_mode_{mode}": True for mode in modes}
    return modules("Pooling") | {"1_Pooling/config.json": config}


def unigram() -> Files:
    pieces = [(word.removeprefix("##"), -1.0 - at % 7) for at, word in enumerate(WORDS)]
    tokenizer = Tokenizer(models.Unigram([*dict(pieces).items(), ("▁", -1.0)], unk_id=1))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}
    return {"tokenizer.json": json.loads(tokenizer.to_str()), "tokenizer_config.json": settings}


MEAN = flags("mean_tokens")
CASED = {"tokenizer_config.json": {"do_lower_case": False}}
PROMPTED = {"prompts": {"query": "the keeper: "}, "default_prompt_name": "query"}
CASES: dict[str, tuple[str, Files]] = {
    "plain": ("old", {}),
    "saved today": ("new", {}),
    "normalised": ("old", MEAN | modules("Pooling", "Normalize")),
    "max and cls": ("old", flags("max_tokens", "cls_token")),
    "other flags": ("old", flags("lasttoken", "weightedmean_tokens", "mean_sqrt_len_tokens")),
    "listed modes": (
        "new",
        {"1_Pooling/config.json": {"embedding_dimension": WIDTH, "pooling_mode": ["max", "mean"]}},
    ),
    "short": ("old", MEAN | {"sentence_bert_config.json": {"max_seq_length": 9}}),
    "cut on the left": ("old", {"tokenizer_config.json": {"truncation_side": "left"}}),
    "cased": ("new", CASED),
    "lowered": ("old", MEAN | CASED | {"sentence_bert_config.json": {"do_lower_case": True}}),
    "prompted": ("new", {"config_sentence_transformers.json": PROMPTED | {"truncate_dim": 10}}),
    "unigram": ("new", unigram()),
}


def record(base: str, files: Files) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(OUT / base, folder, dirs_exist_ok=True)
        for name, content in files.items():
            write_json(Path(folder) / name, content)
        return vectors(Path(folder))


def main() -> None:
    torch.manual_seed(0)
    shutil.rmtree(OUT, ignore_errors=True)
    write_old(OUT / "old")
    write_new(OUT / "new")
    save_file({name: record(*case) for name, case in CASES.items()}, OUT / "vectors.safetensors")
    write_json(OUT / "cases.json", {"texts": TEXTS, "cases": CASES})


if __name__ == "__main__":
    main()
