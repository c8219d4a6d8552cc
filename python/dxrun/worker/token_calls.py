"""Calls a PyTorch module on tokens."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from dxrun.worker.models import named_outputs


@dataclass
class TokenCall:
    module: Any
    keywords: dict[str, str]  # by port, the parameter that takes it
    device: Any

    def on(self, *ports: Any) -> dict[str, Any]:
        return named_outputs(self.module(**dict(zip(self.keywords.values(), ports, strict=True))))

    def __call__(self, numbers: NDArray[Any]) -> dict[str, Any]:
        """On one text, whose ports come one after another."""
        import torch

        return self.on(*torch.tensor(numbers, device=self.device).view(len(self.keywords), 1, -1))
