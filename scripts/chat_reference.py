"""Records how transformers lays out conversations. Run after `prepare_smollm2.py`, it writes
`target/checkpoints/chat.json`: SmolLM2's chats, and one in each template that llama.cpp ships."""

import json
import subprocess
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerBase, PreTrainedTokenizerFast

ROOT = Path(__file__).parent.parent
SMOLLM2 = ROOT / "target/checkpoints/smollm2"
FAMILIES = (
    "meta-llama-",
    "mistralai-Mistral",
    "Mistral-",
    "Qwen",
    "HuggingFaceTB",
    "deepseek-ai-DeepSeek-R1",
    "microsoft-",
)
Messages = list[dict[str, str]]
CONVERSATIONS: list[Messages] = [
    [{"role": "user", "content": "What is the capital of France?"}],
    [
        {"role": "system", "content": "Answer briefly."},
        {"role": "user", "content": ' Is 東京 <b>big</b> & "old"?\n'},
        {"role": "assistant", "content": "Yes, it's both."},
        {"role": "user", "content": "Why?"},
    ],
]


def record_chat(tokenizer: PreTrainedTokenizerBase, messages: Messages) -> dict[str, object]:
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    encoded = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=True)
    return {"messages": messages, "text": text, "tokens": encoded["input_ids"]}


def converse(tokenizer: PreTrainedTokenizerBase, questions: list[str]) -> Messages:
    model = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    messages: Messages = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        prompt = torch.tensor([record_chat(tokenizer, messages)["tokens"]])
        reply = model.generate(prompt, max_new_tokens=32, do_sample=False)[0, prompt.shape[1] :]
        text = tokenizer.decode(reply, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": text})
    return messages


def main() -> None:
    llama_cpp = subprocess.check_output([ROOT / "scripts/llama-cpp-source"], text=True).strip()
    # `AutoTokenizer` would put GPT-2's pre-tokenizer in place of the one in `tokenizer.json`.
    tokenizer = PreTrainedTokenizerFast.from_pretrained(SMOLLM2)
    chats = [record_chat(tokenizer, messages) for messages in CONVERSATIONS]
    greedy = converse(tokenizer, ["What is the capital of France?", "And of Italy?"])
    templates = {}
    for file in sorted(Path(llama_cpp, "models/templates").glob("*.jinja")):
        if file.name.startswith(FAMILIES) and "ASR" not in file.name:
            tokenizer.chat_template = file.read_text()
            templates[str(file)] = [record_chat(tokenizer, messages) for messages in CONVERSATIONS]
    reference = {"llama_cpp": llama_cpp, "chats": chats, "greedy": greedy, "templates": templates}
    (SMOLLM2.parent / "chat.json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
