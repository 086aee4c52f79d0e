"""Builds and runs the programs that are compared.

A child's peak memory starts from its parent's size, so nothing that runs them may import NumPy.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Outcome:
    output: str
    wall_ms: float
    peak_mib: float


def execute(*command: object) -> Outcome:
    """Shows what the program logs only if it fails."""
    words, start = list(map(str, command)), time.perf_counter()
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            words, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        assert process.stdout
        output = process.stdout.read().decode(errors="replace")
        _, status, usage = os.wait4(process.pid, 0)
        wall_ms = (time.perf_counter() - start) * 1000
        if status:
            log.seek(0)
            sys.exit(f"{log.read()}\nthis failed: {' '.join(words)}")
    return Outcome(output, wall_ms, usage.ru_maxrss / 1024)


def figures(*command: object) -> dict[str, Any]:
    return dict(json.loads(execute(*command).output))


def prepare(*command: object) -> None:
    """Runs a step that can take minutes, and says so."""
    print("running", *command, file=sys.stderr)
    execute(*command)


@cache
def build() -> Path:
    prepare("cargo", "build", "--release", "--workspace", "--bins")
    return Path(figures("cargo", "metadata", "--no-deps")["target_directory"], "release")


def binary(name: str, variable: str) -> Path:
    return Path(named).resolve() if (named := os.environ.get(variable)) else build() / name


def ggshape() -> Path:
    return binary("ggshape", "GGSHAPE")


def probes() -> Path:
    return binary("probes", "GGSHAPE_PROBES")


def llama_cpp(name: str) -> Path:
    if not (program := ROOT / "target/peers/llama-build/bin" / name).exists():
        prepare("scripts/llama-cpp-build", name)
    return program
