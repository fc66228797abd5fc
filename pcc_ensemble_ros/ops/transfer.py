"""Moves many arrays to or from a GPU in one copy, as each copy costs a wait of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.ops.nests import leaves, map_leaves

_ALIGNMENT = 8


def _bytes(tensor: Tensor) -> Tensor:
    # A lone element counts as contiguous whatever its stride, but cannot be viewed so.
    return tensor.contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8)


def in_one_copy(tensors: Sequence[Tensor], device: torch.device) -> list[Tensor]:
    flat = [_bytes(tensor) for tensor in tensors]
    padded = [F.pad(data, (0, gap)) if (gap := -len(data) % _ALIGNMENT) else data for data in flat]
    pieces = torch.cat(padded).to(device).split([len(data) for data in padded])
    return [
        piece[: len(data)].view(tensor.dtype).view(tensor.shape)
        for piece, data, tensor in zip(pieces, flat, tensors, strict=True)
    ]


def upload(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    tensors = [torch.from_numpy(array) for array in arrays]
    return tensors if device.type == "cpu" else in_one_copy(tensors, device)


def download(nest: Any) -> Any:
    """The same nest of tuples and lists, with arrays for its tensors."""
    tensors = leaves(nest)
    if tensors and not tensors[0].is_cpu:
        tensors = in_one_copy(tensors, torch.device("cpu"))
    downloaded = iter(tensors)
    return map_leaves(lambda _: next(downloaded).numpy(), nest)
