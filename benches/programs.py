"""Builds and runs the programs that the benchmarks compare."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parent.parent


def read_options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the rows whose name contains this")
    return parser.parse_args()


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, cwd=ROOT, stdout=sys.stderr)


def build_ggshape() -> Path:
    """A release build, unless the variable GGSHAPE names a binary."""
    if named := os.environ.get("GGSHAPE"):
        return Path(named).resolve()
    run("cargo", "build", "--release", "-p", "ggshape-cli")
    return ROOT / "target/release/ggshape"


def measure(program: Path, arguments: list[object]) -> tuple[str, float]:
    """A program's output, and its peak resident memory in MiB."""
    with subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{program} failed"
    return output, usage.ru_maxrss / 1024


def median_ms(run: Callable[[], object], repetitions: int) -> float:
    """After one run to warm up, as `ggshape bench` has."""
    times = []
    for _ in range(repetitions + 1):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1000
