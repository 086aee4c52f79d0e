"""Times ggshape beside a natively built llama.cpp, on the same files and threads.

Run it as `scripts/python benches/llama.py`. The first run builds both programs.
"""

import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from programs import ROOT, build_ggshape, measure, read_options, run

BUILD = ROOT / "target/peers/llama-build"
SMOLLM2 = ROOT / "target/checkpoints/smollm2"
GPT_2 = ROOT / "target/checkpoints/decoders/gpt2"


@dataclass(frozen=True)
class Work:
    weights: str
    prompt: int = 0
    new: int = 0
    depth: int = 0
    model: Path = SMOLLM2

    @property
    def file(self) -> Path:
        return self.model / f"{self.weights}.gguf"

    def __str__(self) -> str:
        kind = f"prefill {self.prompt}" if self.prompt else f"decode {self.new}"
        depth = f" at depth {self.depth}" if self.depth else ""
        return f"{self.model.name} {self.weights} {kind}{depth}"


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
    Work("Q8_0", prompt=512, model=GPT_2),
    Work("Q8_0", new=128, model=GPT_2),
]


def prepare(program: Path, rows: list[Work]) -> None:
    run("scripts/llama-cpp-build", "llama-quantize", "llama-bench")
    for work in rows:
        if work.file.exists():
            continue
        if work.model == GPT_2:
            run(sys.executable, "scripts/prepare_text_models.py", "--embedders")
        else:
            run(sys.executable, "scripts/prepare_smollm2.py")
        if not (source := work.file.with_stem("f16")).exists():
            run(program, "convert", "--model", source.parent, "--weights", "f16", source)
        if not work.file.exists():
            run(BUILD / "bin/llama-quantize", source, work.file, work.weights)


def ggshape(program: Path, work: Work, threads: int) -> Sample:
    model = ["--model", work.file, "--threads", threads]
    sizes = ["--prompt-tokens", work.prompt, "--new-tokens", work.new, "--depth", work.depth]
    arguments = ["bench", *model, *sizes, "--repetitions", 3, "--json"]
    output, peak = measure(program, arguments)
    return Sample(next(rate for rate in json.loads(output).values() if rate), peak)


def llama_cpp(work: Work, threads: int, flash: int) -> Sample:
    model = ["-m", work.file, "-t", threads, "-fa", flash]
    sizes = ["-p", work.prompt, "-n", work.new, "-d", work.depth]
    output, peak = measure(BUILD / "bin/llama-bench", [*model, *sizes, "-r", 3, "-o", "json"])
    return Sample(json.loads(output)[0]["avg_ts"], peak)


def median(samples: tuple[Sample, ...]) -> Sample:
    rate = statistics.median(sample.tokens_per_s for sample in samples)
    return Sample(rate, max(sample.peak_mib for sample in samples))


def main() -> None:
    options = read_options(__doc__)
    program, rows = build_ggshape(), [work for work in WORK if options.only in str(work)]
    prepare(program, rows)

    print("| Work | ggshape | llama.cpp | Ratio | ggshape MiB | llama.cpp MiB | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for work in rows:
        # The programs take turns, so that a noisy spell hits them all.
        rounds = [
            (
                ggshape(program, work, options.threads),
                *(llama_cpp(work, options.threads, f) for f in [0, 1]),
            )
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
