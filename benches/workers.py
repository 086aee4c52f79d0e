"""Times a model that is split over two workers on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

import files
from contest import Contest, Program, Sample
from programs import ggshape, llama_cpp
from works import Work, bench

HOST = "127.0.0.1"

# Takes a port, and gives the command that serves on it.
Server = Callable[[int], list[object]]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serving(server: Server, peaks_mib: list[float]) -> Iterator[str]:
    """Gives a new worker's address, and adds its peak memory to the list when it ends."""
    with socket.create_server((HOST, 0)) as holder:
        port = holder.getsockname()[1]
    words = list(map(str, server(port)))
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    sys.exit(f"this failed: {' '.join(words)}")
                time.sleep(0.01)
            yield f"{HOST}:{port}"
        finally:
            if process.returncode is None:
                process.kill()
                peaks_mib.append(os.wait4(process.pid, 0)[2].ru_maxrss / 1024)


@dataclass(frozen=True)
class OnTwoWorkers(Program):
    """Its memory is that of the heavier worker."""

    server: Server = field(kw_only=True)

    def sample(self) -> Sample:
        peaks_mib: list[float] = []
        with ExitStack() as stack:
            addresses = [stack.enter_context(serving(self.server, peaks_mib)) for _ in range(2)]
            sample = Program([*self.command, "--rpc", ",".join(addresses)], self.read).sample()
        return replace(sample, peak_mib=max(peaks_mib))


def our_server(threads: int) -> Server:
    return lambda port: [ggshape(), "worker", "--threads", threads, "--listen", f"{HOST}:{port}"]


def their_server(threads: int) -> Server:
    # By default OpenMP's idle threads would spin on the cores that the other worker needs.
    command = ["env", "GOMP_SPINCOUNT=3000", llama_cpp("ggml-rpc-server")]
    return lambda port: [*command, "--threads", threads, "--host", HOST, "--port", port]


def split_decode(model: str, weights: str) -> Work:
    tokens, runs = 128, 2

    def read_ours(output: str) -> float:
        return float(1000 * tokens / json.loads(output)["decode_tokens_per_s"])

    def read_theirs(output: str) -> float:
        return float(1000 * tokens / json.loads(output)[0]["avg_ts"])

    def set_up(threads: int) -> Contest:
        file = files.language_model(model, weights)
        command = bench(file, 1, prompt_tokens=0, new_tokens=tokens, repetitions=runs)
        ours = OnTwoWorkers(command, read_ours, server=our_server(threads))
        command = [llama_cpp("llama-bench"), "-m", file, "-t", 1, "-fa", 1]
        command += ["-p", 0, "-n", tokens, "-r", runs, "-o", "json"]
        theirs: list[Program] = [
            OnTwoWorkers(command, read_theirs, server=their_server(count))
            for count in sorted({1, threads})
        ]
        return Contest(ours, {"llama.cpp": theirs}, tokens=tokens)

    return Work(f"{model} {weights} decode {tokens}", set_up)
