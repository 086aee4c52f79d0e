"""The kinds of work that are timed, and how each program is set up for them."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import costs
import files
from contest import Contest, Program
from costs import Cost
from programs import ggshape, llama_cpp, probes

ONNX_RUNTIME, OPEN_VINO, NCNN = "ONNX Runtime", "OpenVINO", "ncnn"


@dataclass(frozen=True)
class Work:
    name: str
    # Takes the number of threads, and fetches what the work needs.
    set_up: Callable[[int], Contest]
    threads: int | None = None

    def on_threads(self, threads: int) -> "Work":
        """Without the peers, whose spinning threads can take minutes when they outnumber cores."""
        name = f"{self.name}, {threads} thread{'s' * (threads > 1)}"
        return Work(name, lambda count: replace(self.set_up(count), peers={}), threads)


def bench(model: Path, threads: int, **options: object) -> list[object]:
    flags = [word for name, value in options.items() for word in (flag(name), value)]
    return [ggshape(), "bench", "--model", model, "--threads", threads, *flags, "--json"]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def runtimes(
    names: Sequence[str], folder: Path, threads: int, runs: int
) -> dict[str, list[Program]]:
    script = [sys.executable, "benches/runtimes.py"]
    return {name: [Program([*script, name, folder, threads, runs])] for name in names}


def exported_cost(folder: Path) -> Cost:
    return Cost(**json.loads((folder / "cost.json").read_text()))


def language(model: str, weights: str, prefill: int = 0, decode: int = 0, depth: int = 0) -> Work:
    tokens, runs = prefill or decode, 2 if model == "Llama 1B" else 3

    def read_ours(output: str) -> float:
        return float(1000 * tokens / next(filter(None, json.loads(output).values())))

    def read_theirs(output: str) -> float:
        return float(1000 * tokens / json.loads(output)[0]["avg_ts"])

    def set_up(threads: int) -> Contest:
        file = files.language_model(model, weights)
        sizes = {"prompt_tokens": prefill, "new_tokens": decode, "depth": depth}
        ours = Program(bench(file, threads, repetitions=runs, **sizes), read_ours)
        # From a mapped file, the weights that it repacks would be in memory twice.
        command = [llama_cpp("llama-bench"), "-m", file, "-t", threads, "--load-mode", "none"]
        command += ["-p", prefill, "-n", decode, "-d", depth, "-r", runs, "-o", "json"]
        theirs = [Program([*command, "-fa", flash], read_theirs) for flash in [0, 1]]
        cost = costs.decoder(file, tokens, decode or 1, depth)
        return Contest(ours, {"llama.cpp": theirs}, cost, tokens)

    name = f"{model} {weights} {'prefill' if prefill else 'decode'} {tokens}"
    return Work(f"{name} at depth {depth}" if depth else name, set_up)


def first_token(model: str, weights: str) -> Work:
    prompt = "Once upon a time"

    def set_up(threads: int) -> Contest:
        file = files.language_model(model, weights)
        shared = ["--model", file, "--threads", threads, "--prompt", prompt]
        ours = [ggshape(), "generate", *shared, "--max-tokens", 1, "--temperature", 0]
        # It skips all that it can: the warm-up, the trial load that fits memory, a long context.
        command = [llama_cpp("llama-completion"), *shared, "-n", 1, "--temp", 0, "-c", 256]
        command += ["--no-warmup", "--fit", "off", "--no-conversation"]
        theirs = [Program([*command, repack], None) for repack in ["--repack", "--no-repack"]]
        return Contest(Program(ours, None), {"llama.cpp": theirs})

    return Work(f"{model} {weights} first token", set_up)


def mini_lm(weights: str, batch: int, length: int) -> Work:
    """Only ggshape's time includes pooling."""
    is_quantised, runs = weights != "f32", max(5, 3200 // (batch * length))

    def set_up(threads: int) -> Contest:
        model, sizes = files.mini_lm(), {"batch": batch, "tokens": length}
        ours = Program(bench(model, threads, weights=weights.lower(), repetitions=runs, **sizes))
        folder = files.exported(files.MINI_LM_ONNX[is_quantised], batch, length)
        names = [ONNX_RUNTIME] if is_quantised else [ONNX_RUNTIME, OPEN_VINO]
        cost = costs.embedder(model, batch, length, is_quantised)
        return Contest(ours, runtimes(names, folder, threads, runs), cost)

    return Work(f"MiniLM {weights} {batch} x {length}", set_up)


def image_runs(model: str) -> int:
    return 2 if model == "VAE" else 20


def square_image(
    model: str, side: int, peers: Sequence[str] = (ONNX_RUNTIME, OPEN_VINO, NCNN)
) -> Work:
    def set_up(threads: int) -> Contest:
        checkpoint, runs = files.image_model(model), image_runs(model)
        ours = Program(bench(checkpoint, threads, size=side, repetitions=runs))
        folder = files.exported(checkpoint.name, side)
        return Contest(ours, runtimes(peers, folder, threads, runs), exported_cost(folder))

    return Work(f"{model} {side} px", set_up)


def images(model: str, batch: int, height: int, width: int) -> Work:
    """Through the library, and with no peers."""

    def set_up(threads: int) -> Contest:
        probe = [
            probes(),
            "images",
            "vae" if model == "VAE" else "resnet",
            files.image_model(model),
        ]
        sizes = [batch, height, width, image_runs(model)]
        return Contest(Program([*probe, *sizes, "--threads", threads]))

    return Work(f"{model} {batch} of {width} x {height} px", set_up)


def mlp() -> Work:
    """ONNX Runtime is called from Python, and its time includes that call."""

    def set_up(threads: int) -> Contest:
        folder = files.exported("mlp", 64, 64, 64, 8)
        ours = Program([probes(), "mlp", folder, "--threads", threads])
        return Contest(ours, runtimes([ONNX_RUNTIME], folder, threads, 50_000))

    return Work("MLP 64-64-64-8", set_up)
