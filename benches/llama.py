"""Times ggshape beside a natively built llama.cpp, on the same files and threads.

Run it as `scripts/python benches/llama.py`. The first run builds both programs.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
BUILD = ROOT / "target/peers/llama-build"
CHECKPOINT = ROOT / "target/checkpoints/smollm2"


@dataclass(frozen=True)
class Work:
    weights: str
    prompt: int = 0
    new: int = 0
    depth: int = 0

    def __str__(self) -> str:
        kind = f"prefill {self.prompt}" if self.prompt else f"decode {self.new}"
        return f"{self.weights} {kind}" + (f" at depth {self.depth}" if self.depth else "")


@dataclass(frozen=True)
class Sample:
    tokens_per_s: float
    peak_mib: float


WORK = [
    *(Work(kind, prompt=n) for kind in ["Q4_0", "Q8_0"] for n in [512, 19]),
    *(Work(kind, new=128) for kind in ["Q4_0", "Q8_0"]),
    Work("Q8_0", new=128, depth=2048),
    Work("f16", prompt=512),
    Work("f16", new=128),
]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, cwd=ROOT, stdout=sys.stderr)


def prepare() -> None:
    run("cargo", "build", "--release", "-p", "ggshape-cli")
    run(sys.executable, "scripts/prepare_smollm2.py")
    run("scripts/llama-cpp-build", "llama-quantize", "llama-bench")
    for kind in {work.weights for work in WORK}:
        if not (file := CHECKPOINT / f"{kind}.gguf").exists():
            run(BUILD / "bin/llama-quantize", CHECKPOINT / "f16.gguf", file, kind)


def measure(program: Path, arguments: list[object]) -> tuple[str, float]:
    """A program's output, and its peak resident memory in MiB."""
    with subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{program} failed"
    return output, usage.ru_maxrss / 1024


def ggshape(work: Work, threads: int) -> Sample:
    model = ["--model", CHECKPOINT / f"{work.weights}.gguf", "--threads", threads]
    sizes = ["--prompt-tokens", work.prompt, "--new-tokens", work.new, "--depth", work.depth]
    arguments = ["bench", *model, *sizes, "--repetitions", 3, "--json"]
    output, peak = measure(ROOT / "target/release/ggshape", arguments)
    return Sample(next(rate for rate in json.loads(output).values() if rate), peak)


def llama_cpp(work: Work, threads: int, flash: int) -> Sample:
    model = ["-m", CHECKPOINT / f"{work.weights}.gguf", "-t", threads, "-fa", flash]
    sizes = ["-p", work.prompt, "-n", work.new, "-d", work.depth]
    output, peak = measure(BUILD / "bin/llama-bench", [*model, *sizes, "-r", 3, "-o", "json"])
    return Sample(json.loads(output)[0]["avg_ts"], peak)


def median(samples: tuple[Sample, ...]) -> Sample:
    rate = statistics.median(sample.tokens_per_s for sample in samples)
    return Sample(rate, max(sample.peak_mib for sample in samples))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the rows whose name contains this")
    options = parser.parse_args()
    prepare()

    print("| Work | ggshape | llama.cpp | Ratio | ggshape MiB | llama.cpp MiB | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for work in (work for work in WORK if options.only in str(work)):
        # The programs take turns, so that a noisy spell hits them all.
        rounds = [
            (ggshape(work, options.threads), *(llama_cpp(work, options.threads, f) for f in [0, 1]))
            for _ in range(options.rounds)
        ]
        ours, *theirs = map(median, zip(*rounds, strict=True))
        rate = max(sample.tokens_per_s for sample in theirs)
        peak = min(sample.peak_mib for sample in theirs)
        print(
            f"| {work} | {ours.tokens_per_s:.0f} | {rate:.0f} | {ours.tokens_per_s / rate:.2f} "
            f"| {ours.peak_mib:.0f} | {peak:.0f} | {ours.peak_mib / peak:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
