"""The optimisers of a recipe."""

from __future__ import annotations

from typing import Any

from torch import nn
from torch.optim import Adam, AdamW, Optimizer

from ..recipe import Recipe
from .muon import Muon


def make_optimisers(
    network: nn.Module, hidden: list[nn.Parameter], recipe: Recipe
) -> list[Optimizer]:
    """Muon takes the `hidden` matrices, and leaves the other weights to AdamW."""
    rate, decay = recipe.learning_rate, recipe.weight_decay
    matrices = [weight for weight in network.parameters() if weight.ndim == 2]
    vectors = [weight for weight in network.parameters() if weight.ndim != 2]
    if recipe.optimiser == "adam":
        return [
            Adam(network.parameters(), rate, eps=recipe.epsilon, weight_decay=decay, fused=True)
        ]
    if recipe.optimiser == "adamw":
        groups: list[dict[str, Any]] = [
            {"params": matrices},
            {"params": vectors, "weight_decay": 0},
        ]
        return [AdamW(groups, rate, eps=recipe.epsilon, weight_decay=decay, fused=True)]
    taken = set(hidden)
    rest = [weight for weight in matrices if weight not in taken] + vectors
    return [
        *([Muon(hidden, rate, decay)] if hidden else []),
        AdamW(rest, rate, (0.9, 0.99), recipe.epsilon, weight_decay=0, fused=True),
    ]
