"""Times ggshape and its rivals on one piece of work, and gives the cells of its row."""

import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from costs import Cost
from programs import execute

PEER_COLUMNS = ["Peers", "Speed against the fastest", "ggshape MiB", "That peer's MiB"]
COLUMNS = ["ggshape", "Share of the limit", *PEER_COLUMNS]
PASS_COLUMNS = ["Passes off", "Speed against that"]


@dataclass(frozen=True)
class Sample:
    ms: float
    peak_mib: float
    allocations: float | None = None


@dataclass(frozen=True)
class Program:
    command: list[object]
    # Finds the milliseconds in its output. With none, the whole process is timed.
    read: Callable[[str], float] | None = lambda output: json.loads(output)["median_ms"]

    def sample(self) -> Sample:
        if self.read is None:
            # The first run brings the files into memory.
            runs = [execute(*self.command) for _ in range(6)][1:]
            return typical([Sample(run.wall_ms, run.peak_mib) for run in runs])
        run = execute(*self.command)
        counted = json.loads(run.output)["allocations"] if '"allocations"' in run.output else None
        return Sample(self.read(run.output), run.peak_mib, counted)


def typical(samples: list[Sample]) -> Sample:
    heaviest = max(samples, key=lambda sample: sample.peak_mib)
    return replace(heaviest, ms=statistics.median(sample.ms for sample in samples))


def best(samples: list[Sample]) -> Sample:
    fastest = min(samples, key=lambda sample: sample.ms)
    return replace(fastest, peak_mib=min(sample.peak_mib for sample in samples))


@dataclass(frozen=True)
class Contest:
    ours: Program
    # A peer that is set up in several ways gets the best time and the least memory of them.
    peers: dict[str, list[Program]] = field(default_factory=dict)
    cost: Cost | None = None
    # If there are any, speeds are shown in tokens a second.
    tokens: int = 0

    def show(self, sample: Sample) -> str:
        if self.tokens:
            return f"{self.tokens / sample.ms * 1000:.1f} tokens/s"
        time = f"{sample.ms:.2f} ms" if sample.ms >= 0.1 else f"{sample.ms * 1000:.2f} µs"
        if sample.allocations is None:
            return time
        return f"{time}, {sample.allocations:g} allocations"

    def cells(self, threads: int, rounds: int, skips_passes_too: bool) -> list[str]:
        """`COLUMNS`, and then `PASS_COLUMNS` if they are asked for."""
        plain = replace(self.ours, command=[*self.ours.command, "--skip-pass", "all"])
        entrants = {"ggshape": [self.ours], **self.peers}
        if skips_passes_too:
            entrants["plain"] = [plain]
        results = take_turns(entrants, rounds)

        ours, least = results["ggshape"], self.cost and self.cost.least_ms(threads)
        cells = [self.show(ours), f"{least / ours.ms:.0%}" if least else ""]
        cells += self.peer_cells(ours, {name: results[name] for name in self.peers})
        if skips_passes_too:
            cells += [self.show(results["plain"]), f"{results['plain'].ms / ours.ms:.2f}"]
        return cells

    def peer_cells(self, ours: Sample, peers: dict[str, Sample]) -> list[str]:
        if not peers:
            return ["", "", f"{ours.peak_mib:.0f}", ""]
        ranked = sorted(peers, key=lambda name: peers[name].ms)
        listed, top = ", ".join(f"{n} {self.show(peers[n])}" for n in ranked), peers[ranked[0]]
        return [listed, f"{top.ms / ours.ms:.2f}", f"{ours.peak_mib:.0f}", f"{top.peak_mib:.0f}"]


def take_turns(entrants: dict[str, list[Program]], rounds: int) -> dict[str, Sample]:
    """Every program runs once in each round, so that a noisy spell hits them all."""
    turns = [
        {name: [program.sample() for program in setups] for name, setups in entrants.items()}
        for _ in range(rounds)
    ]
    return {
        name: best([typical([turn[name][at] for turn in turns]) for at in range(len(setups))])
        for name, setups in entrants.items()
    }
