"""Times one peer on a folder that `export.py` wrote, and prints {"median_ms"}.

Run it as `runtimes.py PEER FOLDER THREADS REPETITIONS`. Each peer is imported only when it is
named, so that the process's peak memory is that peer's own, with Python's and NumPy's.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Inputs = dict[str, np.ndarray]
# Runs the model, and gives its first output in a form that NumPy can read.
Call = Callable[[], object]


def onnx_runtime(folder: Path, inputs: Inputs, threads: int) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    # With its arrays bound once, a call converts and allocates none.
    binding, output = session.io_binding(), session.run(None, inputs)[0]
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(output)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, value)

    def call() -> object:
        session.run_with_iobinding(binding)
        return output

    return call


def open_vino(folder: Path, inputs: Inputs, threads: int) -> Call:
    import openvino

    core = openvino.Core()
    model = core.read_model(folder / "model.onnx")
    model.reshape({name: list(array.shape) for name, array in inputs.items()})
    options = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        # It would choose bf16 where the processor has it.
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(model, "CPU", options).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def ncnn(folder: Path, inputs: Inputs, threads: int) -> Call:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_winograd_convolution = True
    for narrow in ["fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"]:
        setattr(net.opt, f"use_{narrow}", False)
    net.load_param(str(folder / "model.ncnn.param"))
    net.load_model(str(folder / "model.ncnn.bin"))
    # It has no batch axis.
    [[image]] = inputs.values()

    def call() -> object:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image).clone())
            return extractor.extract("out0")[1]

    return call


PEERS = {"ONNX Runtime": onnx_runtime, "OpenVINO": open_vino, "ncnn": ncnn}


def check(output: np.ndarray, expected: np.ndarray) -> None:
    """A peer that was converted wrongly, or that rounds to 16 bits, would not do the same work."""
    error = np.abs(output.ravel() - expected.ravel()).max() / np.abs(expected).max()
    if not error < 5e-4:
        sys.exit(f"the output is {error:.1e} from PyTorch's")


def median_ms(call: Call, repetitions: int) -> float:
    times = []
    for _ in range(repetitions):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def main() -> None:
    peer, folder, threads, repetitions = sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:])
    call = PEERS[peer](folder, dict(np.load(folder / "inputs.npz")), threads)
    # This is the one run to warm up, as `ggshape bench` has.
    output = np.array(call())
    if (expected := folder / "expected.npy").exists():
        check(output, np.load(expected))
    print(json.dumps({"median_ms": median_ms(call, repetitions)}))


if __name__ == "__main__":
    main()
