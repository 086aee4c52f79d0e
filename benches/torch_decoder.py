"""Times a language model in transformers, in f16, and prints {"median_ms"}.

Run it as `torch_decoder.py FOLDER DEVICE PREFILL DECODE`, with one of the two counts 0.
"""

import json
import sys

import torch
from runtimes import median_ms
from transformers import AutoModelForCausalLM

REPETITIONS = 3


@torch.inference_mode()
def main() -> None:
    folder, device = sys.argv[1:3]
    prefill, decode = map(int, sys.argv[3:])
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float16).to(device)
    tokens = torch.randint(model.config.vocab_size, (1, prefill or decode), device=device)

    def call() -> None:
        cache = None
        for piece in torch.split(tokens, prefill or 1, dim=1):
            output = model(piece, past_key_values=cache, use_cache=True, logits_to_keep=1)
            cache = output.past_key_values
            # The others fetch the logits too, and this waits for the device.
            output.logits.cpu()

    call()
    print(json.dumps({"median_ms": median_ms(call, REPETITIONS)}))


if __name__ == "__main__":
    main()
