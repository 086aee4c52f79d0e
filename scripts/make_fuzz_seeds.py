"""Writes a small valid file of each kind into a folder, for `scripts/fuzz` to start from."""

import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file


def main() -> None:
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    weight, bias = np.ones((2, 32), np.float32), np.ones(2, np.float32)
    np.save(out / "plain.npy", weight)
    np.save(out / "fortran.npy", np.asfortranarray(weight, ">i8"))
    save_file({"fc.weight": weight, "fc.bias": bias}, out / "seed.safetensors")
    for name in ["F16", "Q8_0", "Q5_1"]:
        kind = gguf.GGMLQuantizationType[name]
        writer = gguf.GGUFWriter(out / f"{name}.gguf", "seed")
        writer.add_uint32("depth", 1)
        writer.add_float32("eps", 0.1)
        writer.add_array("words", ["a", "bc"])
        writer.add_array("numbers", [1.0, 2.0])
        writer.add_tensor("fc.weight", gguf.quantize(weight, kind), raw_dtype=kind)
        writer.add_tensor("_blocks.0", bias)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


if __name__ == "__main__":
    main()
