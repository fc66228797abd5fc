"""A small U-Net that can run several sets of weights in one pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ops.backend import backend
from pcc_ensemble_ros.ops.convolution import convolve, packed_kernel

_MOST_SHAPES = 5  # for which a layer keeps its kernel packed; the number of crops varies


class Conv(nn.Module):
    """A convolution whose weight is a matrix: channels-last for free, and fit for Muon.

    With the weights of several members stacked by rows, it is a grouped convolution.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 3,
        stride: int = 1,
        gain: float = 1.4,
        relu: bool = True,
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.kernel = kernel
        self.stride = stride
        self.relu = relu
        fan_in = kernel * kernel * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._packed: dict[torch.Size, Tensor | None] = {}  # by input shape, the stalest first

    def _kernel(self) -> Tensor:
        return self.weight.view(-1, self.kernel, self.kernel, self.inputs).permute(0, 3, 1, 2)

    def _packed_for(self, shape: torch.Size) -> Tensor | None:
        if shape not in self._packed:
            self._packed[shape] = packed_kernel(self._kernel(), self.stride, shape)
        self._packed[shape] = self._packed.pop(shape)
        if len(self._packed) > _MOST_SHAPES:
            del self._packed[next(iter(self._packed))]
        return self._packed[shape]

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        groups = x.shape[1] // self.inputs
        packed = None
        if torch.is_inference_mode_enabled() and backend(x) == "cpu":
            packed = self._packed_for(x.shape)
        kernel = self._kernel() if packed is None else packed
        return convolve(x, kernel, self.bias, self.stride, groups, self.relu, skip)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = Conv(width, width, gain=0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x, x)


class Level(nn.Module):
    """Halves the image."""

    def __init__(self, inputs: int, outputs: int, residuals: int) -> None:
        super().__init__()
        self.reduce = Conv(inputs, outputs, stride=2)
        self.refine = nn.Sequential(*(Residual(outputs) for _ in range(residuals)))

    def forward(self, x: Tensor) -> Tensor:
        return self.refine(self.reduce(x))


class UNet(nn.Module):
    """(B, inputs, H, W) to (B, members * outputs, H / stride, W / stride).

    `widths` start at stride 2 and double it. There is no normalisation and skips are added, so
    members never mix and nothing is left to fold away at run time.
    """

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], stride: int) -> None:
        super().__init__()
        finest = int(math.log2(stride)) - 1  # the level to which the way up returns
        if finest >= len(widths):
            raise InputError(f"a stride of {stride} needs at least {finest + 1} widths")
        self.entry = Conv(inputs, widths[0], kernel=4, stride=2)
        self.down = nn.ModuleList(
            Level(narrow, wide, residuals=1 if level == 0 else 2)
            for level, (narrow, wide) in enumerate(pairwise(widths))
        )
        rising = list(pairwise(reversed(widths[finest:])))
        self.narrow = nn.ModuleList(
            Conv(wide, narrow, 1, gain=0.7, relu=False) for wide, narrow in rising
        )
        self.up = nn.ModuleList(Residual(narrow) for _, narrow in rising)
        self.refine = Residual(widths[finest])
        self.widen = Conv(widths[finest], 2 * widths[finest], 1)
        self.answer = Conv(2 * widths[finest], outputs, 1, gain=0.1, relu=False)

    @property
    def dtype(self) -> torch.dtype:
        return self.entry.weight.dtype

    def forward(self, x: Tensor) -> Tensor:
        x = self.entry(x)
        skips = []
        for level in self.down:
            skips.append(x)
            x = level(x)
        for narrow, up in zip(self.narrow, self.up, strict=True):
            skip = skips.pop()
            x = up(F.interpolate(narrow(x), skip.shape[2:]).add_(skip))
        return self.answer(self.widen(self.refine(x)))
