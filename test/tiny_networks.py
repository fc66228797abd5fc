"""The published networks, with every part of their papers, at sizes that a test can train."""

import numpy as np

_ENCODER = {"inputs": 64, "encoder": [16, 16, 32, 32]}
_CPNET = {"inputs": 64, "edges": [8, 8, 8, 16], "pooled": 64, "trunk": [32, 32, 32], "root": 12}
_CPNET |= {"features": [4, 4, 4]}
TINY_SIZES = {
    "foldingnet": {
        "inputs": 64,
        "graph_layers": [16, 16, 32],
        "code": [32],
        "side": 11,
        "fold": [32, 32],
    },
    "pcn": _ENCODER | {"decoder": [32], "coarse": 32, "patch": 2, "fold": [16, 16]},
    "topnet": _ENCODER | {"branching": [4, 4, 8], "root": [32], "level": [32, 32]},
    "grnet": {"inputs": 64, "side": 16, "reach": 1.2, "channels": [4, 8], "bottleneck": 16}
    | {"coarse": 64, "children": 4, "head": [32]},
    "snowflakenet": {"inputs": 64, "levels": [32, 8], "width": 16, "code": 32, "attention": [8, 8]}
    | {"neighbours": 4, "seeds": 16, "seed_width": 8, "start": 32},
    "pointr": {"inputs": 64, "levels": [32, 16], "edges": [8, 8, 8, 8], "width": 16, "heads": 2}
    | {"depths": [2, 2], "code": 32, "queries": 32, "fold": [32]},
    "cpnet": _CPNET,
}
TINY_SIZES["cascade"] = {
    "first": {"network": "pcn", "sizes": TINY_SIZES["pcn"]},
    "second": {"network": "topnet", "sizes": TINY_SIZES["topnet"]},
}
VARIANTS = {name: (name, sizes) for name, sizes in TINY_SIZES.items()} | {
    "foldingnet, shared encoder": (
        "foldingnet",
        TINY_SIZES["foldingnet"] | _ENCODER | {"graph": False},
    ),
    "cpnet, PF-Net's encoder": ("cpnet", _CPNET | {"encoder": "pfnet"}),
    "cpnet, PF-Net's decoder": ("cpnet", _CPNET | {"decoder": "pfnet"}),
    "pcn in windows": (
        "pcn",
        TINY_SIZES["pcn"] | {"windows": 3, "inputs": 32, "pool": 64, "waves": 5},
    ),
}


def ellipsoid_pairs(count, seed=0, points=160):
    """Near halves of ellipsoids, and the whole of each, half a metre from a camera."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(count, points, 3))
    complete = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    complete *= rng.uniform([0.04, 0.02, 0.06], [0.09, 0.04, 0.09], (count, 1, 3))
    partial = complete.copy()
    partial[..., 2] = -np.abs(partial[..., 2])
    return np.float32([partial, complete]) + np.float32([0, 0, 0.5])


def write_pairs(folder, count=4, points=160):
    """The same few shapes in each split, for overfitting."""
    partial, complete = ellipsoid_pairs(count, points=points)
    for split in "train", "validation":
        np.savez(folder / f"{split}.npz", partial=partial, complete=complete)
    return folder
