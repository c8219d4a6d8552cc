"""Watches one pass of a PyTorch module, to find its layers by the rule that exports follow."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

FIRST_STEPS = ("conv", "linear", "bilinear", "max_pool", "avg_pool", "adaptive_")
BETWEEN = {"batch_norm", "dropout", "dropout1d", "dropout2d", "dropout3d"}
ACTIVATIONS = {
    *("celu", "elu", "gelu", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu", "mish", "prelu"),
    *("relu", "relu6", "selu", "sigmoid", "silu", "softplus", "tanh"),
}
BEFORE = " (before)"  # ends the name of a layer's values before its activation
ENDINGS = {"softmax": "Softmax", "log_softmax": "LogSoftmax", "sigmoid": "Sigmoid"}
TO_PYTHON = {
    *("__array__", "__bool__", "__complex__", "__contains__", "__float__", "__index__", "__int__"),
    *("allclose", "equal", "is_nonzero", "item", "numpy", "tolist"),
}


def _tensors_in(values: Any) -> Iterator[torch.Tensor]:
    if isinstance(values, torch.Tensor):
        yield values
    elif isinstance(values, list | tuple):
        for value in values:
            yield from _tensors_in(value)


class Watch(TorchFunctionMode):
    """A layer starts at a convolution, a dense layer, a pool or a sum, and ends behind the batch
    norm and activation that follow. Hooks give it the name of the module that it starts in."""

    def __init__(self, given: torch.Tensor) -> None:
        super().__init__()
        self.layers: dict[str, tuple[torch.Tensor, int]] = {}  # each with its axis of channels
        self.activations: dict[str, str] = {}  # by layer
        self.branches = False  # whether Python code has read a value that follows from the input
        self.certain: set[str] = set()  # the layers begun before that, which every input reaches
        self.read: set[int] = set()  # the ids of all tensors that were read, among them weights
        # The next three go by a tensor's id. The first holds the tensors, so that no id is reused.
        self.derived = {id(given): given}
        self.layer_of: dict[int, str] = {}
        self.endings: dict[int, tuple[str, torch.Tensor, str]] = {}  # with what it read, its layer
        self.path = [""]
        self.uses: Counter[str] = Counter()

    @contextlib.contextmanager
    def over(self, network: Any) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for name, part in network.named_modules():
                if not isinstance(part, torch.jit.ScriptModule):  # those take no hooks
                    enter = part.register_forward_pre_hook(lambda *_, n=name: self.path.append(n))
                    leave = part.register_forward_hook(lambda *_: self.path.__delitem__(-1))
                    stack.callback(enter.remove)
                    stack.callback(leave.remove)
            with self:
                yield

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        given = list(_tensors_in([*args, *(kwargs or {}).values()]))
        self.read.update(map(id, given))
        operands = [one for one in given if id(one) in self.derived]
        if not operands:
            return result
        name = getattr(function, "__name__", "")
        self.branches |= name in TO_PYTHON
        name = name.strip("_")
        self.derived |= {
            id(one): one for one in _tensors_in(args[0] if name == "setitem" else result)
        }
        if isinstance(result, torch.Tensor) and result.is_floating_point() and result.ndim > 1:
            self._meet(name, operands, result)
        return result

    def _meet(self, name: str, operands: list[torch.Tensor], result: torch.Tensor) -> None:
        earlier = self.layer_of.get(id(operands[0]), "")
        is_sum = name in ("add", "iadd") and [one.shape for one in operands] == [result.shape] * 2
        if name in ENDINGS and result is not operands[0]:
            self.endings[id(result)] = ENDINGS[name], operands[0], earlier
        if is_sum or name.startswith(FIRST_STEPS):
            stem = f"{self.path[-1]}.add".lstrip(".") if is_sum else self.path[-1] or name
            self.uses[stem] += 1
            layer = stem if self.uses[stem] == 1 else f"{stem}_{self.uses[stem]}"
            axis = -1 if "linear" in name or (is_sum and result.ndim != 4) else 1
            axis = self.layers[earlier][1] if is_sum and earlier else axis
        elif earlier and (name in BETWEEN or name in ACTIVATIONS):
            layer, axis = earlier, self.layers[earlier][1]
            if name in ACTIVATIONS and layer not in self.activations:
                self.activations[layer] = name
                self.layers[layer + BEFORE] = self.layers[layer]
            del self.layer_of[id(operands[0])]
        else:
            if result is operands[0] and name not in ("contiguous", "float", "to"):
                self.layer_of.pop(id(result), None)
            return
        # A later step may overwrite it in place.
        self.layers[layer] = result.clone(), axis
        self.layer_of[id(result)] = layer
        if not self.branches:
            self.certain.add(layer)


def steady_layers(network: Any, watches: Sequence[Watch]) -> set[str]:
    """A layer has no value on an input that goes round it. So where passes differ, or leave weights
    unused, only the layers before the first branch count."""
    first = watches[0]
    weights = set(map(id, network.parameters()))
    if not first.branches or all(
        one.layers.keys() == first.layers.keys() and weights <= one.read for one in watches
    ):
        return set(first.layers)
    return first.certain | {name + BEFORE for name in first.certain}
