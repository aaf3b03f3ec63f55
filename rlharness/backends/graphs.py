"""A compiled step on a GPU, replayed as one CUDA graph so that no kernel waits for Python."""

from collections.abc import Callable

import torch
from torch import Tensor

from rlharness.backends.recording import undone
from rlharness.core.errors import RunError, describe

Run = Callable[[list[Tensor]], list[Tensor]]

MOST = 8  # graphs of one step. A run needs two or three, for the lengths that its groups come in.


class Graphs:
    """Takes a program's arguments, of which the first `inputs` change from call to call."""

    def __init__(self, run: Run, inputs: int) -> None:
        self.run, self.inputs = run, inputs
        self.graphs: dict[object, Run] = {}
        self.pool = torch.cuda.graph_pool_handle()  # one at a time is replayed, and its results are copied

    def __call__(self, arguments: list[Tensor]) -> list[Tensor]:
        inputs, state = arguments[: self.inputs], arguments[self.inputs :]
        key = *(leaf.shape for leaf in inputs), *map(Tensor.data_ptr, state)
        if key not in self.graphs:
            if len(self.graphs) == MOST:
                return self.run(arguments)  # the same kernels, and so the same bits
            self.graphs[key] = self.capture(inputs, state)
        return self.graphs[key](inputs)

    def capture(self, inputs: list[Tensor], state: list[Tensor]) -> Run:
        fixed, graph = [leaf.clone() for leaf in inputs], torch.cuda.CUDAGraph()
        with undone({str(index): tensor for index, tensor in enumerate(state)}):
            self.run(fixed + state)  # kernels and libraries load at their first call, which a capture forbids
        try:
            with torch.cuda.graph(graph, self.pool):
                results = self.run(fixed + state)
        except RuntimeError as error:
            raise RunError(
                f"a step is no CUDA graph: {describe(error)}. Try backend.compile=false."
            ) from error

        def replay(inputs: list[Tensor]) -> list[Tensor]:
            for place, leaf in zip(fixed, inputs, strict=True):
                place.copy_(leaf)
            graph.replay()
            return [result.clone() for result in results]

        return replay
