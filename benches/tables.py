"""Times ggshape beside its peers, on the same weights and threads, and prints Markdown tables.

It builds ggshape, unless the variables GGSHAPE and GGSHAPE_PROBES name the binaries `ggshape` and
`probes`. The first run needs micromamba and cmake, builds llama.cpp, and fetches the models.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import checks
import contest
from costs import limits
from workers import split_decode
from works import NCNN, Work, first_token, images, language, mini_lm, mlp, square_image

LANGUAGE = [
    language("SmolLM2", "Q4_0", prefill=512),
    language("SmolLM2", "Q4_0", decode=128),
    language("SmolLM2", "Q8_0", prefill=512),
    language("SmolLM2", "Q8_0", decode=128),
    language("SmolLM2", "Q8_0", decode=128, depth=2048),
    language("SmolLM2", "f16", prefill=512),
    language("SmolLM2", "f16", decode=128),
    # SmolLM2's width makes its Q4_K_M mostly Q5_0.
    language("Llama 1B", "Q4_K_M", prefill=512),
    language("Llama 1B", "Q4_K_M", decode=32),
]
OTHERS = [
    mini_lm("f32", 1, 16),
    mini_lm("f32", 32, 128),
    mini_lm("Q8_0", 32, 128),
    square_image("ResNet-50", 224),
    square_image("VAE", 256),
    square_image("VAE", 512, peers=[NCNN]),
    mlp(),
]
STARTS = [
    *(first_token("SmolLM2", weights) for weights in ["Q4_0", "Q8_0", "f16"]),
    first_token("Llama 1B", "Q4_K_M"),
]
ON_OTHER_THREADS = [
    language("SmolLM2", "Q4_0", prefill=131),
    language("SmolLM2", "Q4_0", decode=37),
    mini_lm("f32", 3, 37),
    square_image("ResNet-18", 224),
]
UNTUNED = [
    *(language("SmolLM2", "Q4_0", prefill=length) for length in [3, 19, 131]),
    language("SmolLM2", "f16", prefill=19),
    language("SmolLM2", "Q8_0", decode=37, depth=301),
    *(
        work
        for model in [("SmolLM2", "Q4_K_M"), ("SmolLM2", "Q5_K_M"), ("GPT-2", "Q8_0")]
        for work in [language(*model, prefill=301), language(*model, decode=37)]
    ),
    mini_lm("f32", 1, 7),
    mini_lm("f32", 3, 37),
    mini_lm("Q8_0", 3, 37),
    square_image("ResNet-18", 224),
    square_image("ResNet-50", 161),
    square_image("VAE", 136),
    images("ResNet-50", 3, 224, 224),
    images("ResNet-50", 1, 97, 640),
    images("VAE", 1, 72, 392),
    *(work.on_threads(threads) for threads in [1, 8] for work in ON_OTHER_THREADS),
]


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    # Each row's name, and what measures its cells.
    rows: dict[str, Callable[[], list[str]]]

    def only(self, texts: list[str]) -> "Table":
        def is_wanted(name: str) -> bool:
            return any(text.lower() in f"{self.title} {name}".lower() for text in texts)

        return replace(self, rows={name: row for name, row in self.rows.items() if is_wanted(name)})

    def print(self) -> None:
        print(f"\n## {self.title}\n")
        print_row(["Work", *self.columns])
        print("|---|" + "--:|" * len(self.columns))
        for name, measure in self.rows.items():
            print_row([name, *measure()])


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def tables(threads: int, rounds: int, has_untuned: bool) -> list[Table]:
    def speeds(title: str, works: list[Work], skips_passes_too: bool = False) -> Table:
        def cells(work: Work) -> list[str]:
            count = work.threads or threads
            return work.set_up(count).cells(count, rounds, skips_passes_too)

        columns = contest.COLUMNS + contest.PASS_COLUMNS * skips_passes_too
        return Table(title, columns, {work.name: partial(cells, work) for work in works})

    new_lengths: dict[str, Callable[[], list[str]]] = {
        f"{model}, about {length} tokens": partial(
            checks.new_length, model, length, threads, rounds
        )
        for model, longest in [("MiniLM", 250), ("SmolLM2 Q4_0", 500)]
        for length in [16, longest]
    }
    accuracy: dict[str, Callable[[], list[str]]] = {
        f"SmolLM2 {weights} perplexity": partial(checks.perplexities, weights, threads)
        for weights in ["Q4_0", "Q8_0", "Q4_K_M", "Q5_K_M"]
    }
    accuracy["MiniLM Q8_0, mean distance from the f32 vectors"] = checks.mean_distances
    return [
        speeds("Language models", LANGUAGE),
        speeds("Other models", OTHERS),
        speeds("From process start", STARTS),
        speeds(
            "On two workers", [split_decode("SmolLM2", kind) for kind in ["Q4_0", "Q8_0", "f16"]]
        ),
        Table("The first call at a new length", checks.NEW_LENGTH_COLUMNS, new_lengths),
        Table("Accuracy", checks.ACCURACY_COLUMNS, accuracy),
        speeds("Untuned sizes", UNTUNED if has_untuned else [], skips_passes_too=True),
    ]


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def main() -> None:
    parser = argparse.ArgumentParser("benches/run", description=__doc__)
    parser.add_argument("--threads", type=positive, default=2, metavar="N", help="default: 2")
    parser.add_argument("--rounds", type=positive, default=1, metavar="N", help="default: 1")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="the rows or tables so named"
    )
    parser.add_argument(
        "--untuned", action="store_true", help="add other sizes, each also with the passes off"
    )
    options = parser.parse_args()
    chosen = [
        t.only(options.only) for t in tables(options.threads, options.rounds, options.untuned)
    ]
    if not any(table.rows for table in chosen):
        parser.error("no row has such a name")

    rates = limits(options.threads)
    print(
        f"Threads: {options.threads}. Their limits: {rates.float_ops / 1e9:.0f} GFLOP/s in f32, "
        f"{rates.byte_ops / 1e9:.0f} GOP/s on bytes, {rates.bytes_read / 1e9:.1f} GB/s from memory."
    )
    for table in chosen:
        if table.rows:
            table.print()


if __name__ == "__main__":
    main()
