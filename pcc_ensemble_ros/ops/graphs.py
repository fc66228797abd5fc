"""Replays a batched function from CUDA graphs, which spares a launch for each of its kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.ops.nests import leaves, map_leaves

_BATCHES = range(12, 0, -1)  # the largest goes first, and the others fit into its memory
_TOLERANCE, _LEAST_AGREEING = 1e-2, 0.98  # sums on a GPU vary in order, which can flip a vote


class _Graph(NamedTuple):
    replay: Callable[[], None]
    inputs: Any
    outputs: Any


def _record(function: Callable[..., Any], inputs: Any, pool: Any) -> tuple[_Graph, Any]:
    with torch.cuda.device_of(leaves(inputs)[0]):
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            function(*inputs)  # the libraries must choose their kernels outside the recording
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
            outputs = function(*inputs)
    return _Graph(graph.replay, inputs, outputs), graph.pool()


def agree(first: Any, second: Any) -> bool:
    """Whether two nests of tensors are the same, but for rounding."""
    pairs = zip(leaves(first), leaves(second), strict=True)
    return all(
        a.shape == b.shape
        and (
            not a.numel()
            or a.float().isclose(b.float(), _TOLERANCE, _TOLERANCE).float().mean()
            >= _LEAST_AGREEING
        )
        for a, b in pairs
    )


class Graphed:
    """`function` takes nests of tensors with a row for each item of a batch, and gives a nest of
    tensors. What a replay returns holds only until the next call. With no tensors at all, as for
    a frame without crops, it is not called and the result is None.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._graphs: dict[int, _Graph] = {}
        self.last_inputs: Any = None

    def __call__(self, *inputs: Any) -> Any:
        given = leaves(inputs)
        if not given:
            return None
        self.last_inputs = inputs
        graph = self._graphs.get(len(given[0]))
        if graph is None:
            return self._function(*inputs)
        for held, fresh in zip(leaves(graph.inputs), given, strict=True):
            held.copy_(fresh)
        graph.replay()
        return graph.outputs

    def record(self, example: Any) -> tuple[str, ...]:
        """Returns why the graphs are off, if they are. `example` needs two different items."""

        def batch(size: int, first: int) -> Any:
            def rows(tensor: Tensor) -> Tensor:
                return tensor[(torch.arange(size, device=tensor.device) + first) % len(tensor)]

            return map_leaves(rows, example)

        pool, cause = None, ""
        try:
            for size in _BATCHES:
                self._graphs[size], pool = _record(self._function, batch(size, 0), pool)
            # Other inputs than those recorded, or a graph that ignored them would pass.
            if not all(
                agree(self(*batch(size, 1)), self._function(*batch(size, 1))) for size in _BATCHES
            ):
                cause = "they differ from a plain run"
        except Exception as error:  # whatever the recording cannot hold
            cause = f"{error!r:.200}"
        if cause:
            self._graphs.clear()
        return (f"CUDA graphs are off: {cause}",) if cause else ()
