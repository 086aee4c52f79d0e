"""Records what each module of a PyTorch model computes, for ggshape's `Model::compare`.

    from record_activations import record
    record(model, "activations.safetensors", tokens)

It needs only torch and safetensors, so it can be copied into any project.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def record(model: nn.Module, file: str | Path, /, *args: object, **kwargs: object) -> None:
    """Calls `model(*args, **kwargs)` in f32 and in eval mode, to which it changes the model.

    The tensors among the arguments, in order, are the inputs that the Rust model gets.
    """
    recorder = Recorder()
    with ExitStack() as hooks, torch.no_grad(), recorder:
        for name, module in model.float().eval().named_modules():
            before, after = partial(recorder.before, name), partial(recorder.after, name)
            hooks.enter_context(module.register_forward_pre_hook(before, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(after))
        model(*args, **kwargs)
    save_file(recorder.saved, file)


class Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        self.saved: dict[str, Tensor] = {}
        self.running: list[str] = []

    def save(self, part: str, name: str, tensors: list[Tensor]) -> None:
        # The model itself has no name, and keeps all its tensors. A module keeps its first.
        for tensor in tensors[:1] if name else tensors:
            # A copy, because a later op may work in place.
            copy = tensor.to("cpu", torch.float32, copy=True).contiguous()
            self.saved[f"{len(self.saved)}:{part}:{name}"] = copy

    def before(self, name: str, module: nn.Module, args: object, kwargs: object) -> None:
        self.running.append(name)
        if not name or list(module.parameters(recurse=False)):
            self.save("input", name, list(tensors_in([args, kwargs])))

    def after(self, name: str, module: nn.Module, args: object, output: object) -> None:
        self.running.pop()
        # It uses the weights of its last layer without calling it.
        suffix = ".out_proj" if name and isinstance(module, nn.MultiheadAttention) else ""
        self.save("output", name + suffix, list(tensors_in(output)))

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        if func is nn.functional.scaled_dot_product_attention:
            query = args[0] if args else kwargs["query"]
            if query.dim() == 4:
                self.save("query", self.running[-1], [query.transpose(1, 2)])
        return func(*args, **kwargs)


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)
