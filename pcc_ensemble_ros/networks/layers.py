"""The layers that the point networks share. Features are channels-last: (B, ..., C)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.ops.group_max import linear_max, row_max
from pcc_ensemble_ros.ops.linear import linear, packed, suits_onednn
from pcc_ensemble_ros.ops.private_torch import owned_view

Activation = Callable[[Tensor], Tensor]
relu: Activation = torch.relu_
leaky: Activation = partial(F.leaky_relu_, negative_slope=0.2)


class Layer(nn.Module):
    """A weight matrix, then perhaps batch normalisation and an activation.

    It computes in `precision`, whatever its weights are stored in. An `exact` layer stays in
    float32.
    """

    def __init__(
        self,
        inputs: int | Sequence[int],
        outputs: int,
        activation: Activation | None = None,
        *,
        norm: bool = False,
        bias: bool = True,
        gain: float = 1.0,
        exact: bool = False,
    ) -> None:
        super().__init__()
        self.widths = [inputs] if isinstance(inputs, int) else list(inputs)
        self.activation, self.exact, self.precision = activation, exact, torch.float32
        # Each input starts with an equal say, or a wide code would drown two grid coordinates.
        spread = gain * (2 if activation else 1) ** 0.5 / len(self.widths) ** 0.5
        blocks = [torch.randn(outputs, width) * (spread / width**0.5) for width in self.widths]
        self.weight = nn.Parameter(torch.cat(blocks, dim=1))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        self.norm = nn.BatchNorm1d(outputs) if norm else None

    def cast(self) -> tuple[Tensor, Tensor | None]:
        bias = None if self.bias is None else self.bias.to(self.precision)
        return self.weight.to(self.precision), bias

    def finish(self, x: Tensor) -> Tensor:
        """Normalise and activate (rows, C)."""
        x = self.norm(x) if self.norm else x
        return self.activation(x) if self.activation else x

    def freeze(self) -> None:
        """Fold the normalisation into the weights, and store them as they are used."""
        if norm := self.norm:
            assert norm.running_mean is not None and norm.running_var is not None
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            shift = -norm.running_mean if self.bias is None else self.bias - norm.running_mean
            self.weight.data = self.weight * scale[:, None]
            self.bias, self.norm = nn.Parameter(shift * scale + norm.bias, False), None
        for parameter in self.parameters(recurse=False):
            parameter.data = parameter.to(self.precision)


class Dense(Layer):
    _frozen: list[Tensor] | None = None

    def freeze(self) -> None:
        super().freeze()
        if suits_onednn(self.weight):
            self._frozen = [packed(block) for block in self.weight.split(self.widths, dim=1)]

    def forward(self, *parts: Tensor) -> Tensor:
        """As if `parts` were broadcast and concatenated. Each is multiplied at its own size, so
        a code that every point shares costs one row.
        """
        weight, bias = self.cast()
        blocks = self._frozen or (weight.split(self.widths, dim=1) if len(parts) > 1 else [weight])
        *earlier, (last, last_block) = sorted(
            zip(parts, blocks, strict=True), key=lambda pair: _rows(pair[0])
        )
        total = None
        for part, block in earlier:
            term = linear(part.to(self.precision), block, bias if total is None else None)
            total = term if total is None else total + term
        if total is not None and _rows(total) > 1:
            total = total + linear(last.to(self.precision), last_block)
            return self.finish(owned_view(total, [-1, total.shape[-1]])).view(total.shape)
        bias = bias if total is None else total.flatten()
        fused = self.activation is relu and self.norm is None
        out = linear(last.to(self.precision).reshape(-1, last.shape[-1]), last_block, bias, fused)
        return (out if fused else self.finish(out)).view(*last.shape[:-1], -1)

    def pooled(self, x: Tensor) -> Tensor:
        """(B, 1, C) maximum of the output over the points of (B, N, C)."""
        if self.norm or self.activation or not self.weight.requires_grad:
            return row_max(self(x))
        weight, bias = self.cast()
        out = linear_max(x.to(self.precision), weight)
        return out if bias is None else out + bias


def _rows(part: Tensor) -> int:
    return part.numel() // part.shape[-1]


class MLP(nn.Module):
    """Dense layers. The last is bare, and `gain` and `exact` are its own."""

    def __init__(
        self,
        inputs: int | Sequence[int],
        *widths: int,
        activation: Activation = relu,
        norm: bool = False,
        gain: float = 1.0,
        exact: bool = False,
    ) -> None:
        super().__init__()
        sizes = [inputs, *widths[:-1]]
        self.hidden = nn.ModuleList(
            Dense(narrow, wide, activation, norm=norm)  # type: ignore[arg-type]
            for narrow, wide in pairwise(sizes)
        )
        self.last = Dense(sizes[-1], widths[-1], gain=gain, exact=exact)

    def _before_last(self, parts: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        for layer in self.hidden:
            parts = (layer(*parts),)
        return parts

    def forward(self, *parts: Tensor) -> Tensor:
        return self.last(*self._before_last(parts))

    def pooled(self, *parts: Tensor) -> Tensor:
        return self.last.pooled(*self._before_last(parts))


class Waves(nn.Module):
    """Coordinates, followed by `count` sinusoids of them: a small network then learns fine
    detail in far fewer steps. The papers use none.
    """

    def __init__(self, dimensions: int, count: int, highest: float) -> None:
        super().__init__()
        self.width = dimensions + count
        directions = F.normalize(torch.randn(count, dimensions), dim=1)
        self.frequencies: Tensor
        self.register_buffer("frequencies", directions * torch.linspace(1, highest, count)[:, None])
        self.phases: Tensor
        self.register_buffer("phases", torch.rand(count) * 2 * torch.pi)

    def forward(self, x: Tensor) -> Tensor:
        if not len(self.phases):
            return x
        return torch.cat([x, F.linear(x, self.frequencies, self.phases).sin()], dim=-1)


def square_grid(side: int, reach: float, device: torch.device) -> Tensor:
    """(side ** 2, 2) points from -reach to reach."""
    steps = torch.linspace(-reach, reach, side, device=device)
    return torch.cartesian_prod(steps, steps)


def set_precision(network: nn.Module, dtype: torch.dtype) -> None:
    for layer in network.modules():
        if isinstance(layer, Layer) and not layer.exact:
            layer.precision = dtype


def freeze(network: nn.Module, dtype: torch.dtype) -> None:
    """Ready a network for inference alone: no normalisation or casting is left to do."""
    set_precision(network.requires_grad_(False).eval(), dtype)
    for layer in [module for module in network.modules() if isinstance(module, Layer)]:
        layer.freeze()
