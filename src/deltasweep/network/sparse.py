"""The first layer's two products for inputs that are mostly zeros, as those of a column with many categories are."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import embedding_bag

Matrix = Any  # a scipy.sparse.csr_array


class _Lines(NamedTuple):
    """A matrix, line by line, without its zeros."""

    columns: Tensor
    starts: Tensor  # of each line, in `columns` and `values`
    values: Tensor

    @classmethod
    def of(cls, matrix: Matrix, device: torch.device) -> "_Lines":
        parts = matrix.indices, matrix.indptr[:-1], matrix.data
        return cls(*(torch.as_tensor(part, device=device) for part in parts))

    def times(self, dense: Tensor) -> Tensor:
        """Each line adds up the lines of `dense` that it names, times its values. That is the matrix product."""
        return embedding_bag(self.columns, dense.contiguous(), self.starts, mode="sum", per_sample_weights=self.values)


class SparseInputs:
    """Stands for a tensor x of shape (source, input, row). Each source comes as a matrix of shape (row, input)."""

    def __init__(self, sources: Sequence[Matrix], device: torch.device) -> None:
        self._sources, self._device = sources, device
        rows, inputs = sources[0].shape
        self.shape = len(sources), inputs, rows
        self._pieces: dict[int, list[SparseInputs]] = {}

    def __getitem__(self, sources: slice) -> "SparseInputs":
        return SparseInputs(self._sources[sources], self._device)

    def split(self, rows: int, dim: int) -> list["SparseInputs"]:
        """As `Tensor.split` does along the last axis. The pieces are kept, since each epoch asks for them."""
        assert dim == -1
        if rows not in self._pieces:
            self._pieces[rows] = [
                SparseInputs([source[start : start + rows] for source in self._sources], self._device)
                for start in range(0, self.shape[2], rows)
            ]
        return self._pieces[rows]

    def picked(self, inputs: Tensor) -> Tensor:
        """Some inputs with their zeros. `inputs` has a line of places for each source."""
        dense = [x[:, places].toarray().T for x, places in zip(self._sources, inputs.tolist(), strict=True)]
        return torch.stack([torch.from_numpy(each) for each in dense]).to(self._device)

    def weighted_by(self, W: Float[Tensor, "source unit input"]) -> Float[Tensor, "source unit row"]:
        """W x"""
        return torch.stack([x.times(each.T).T for x, each in zip(self._by_row, W, strict=True)])

    def outer_sum(self, d: Float[Tensor, "source unit row"]) -> Float[Tensor, "source unit input"]:
        """d x^T"""
        return torch.stack([x.times(each.T).T for x, each in zip(self._by_input, d, strict=True)])

    @cached_property
    def _by_row(self) -> list[_Lines]:
        return [_Lines.of(source, self._device) for source in self._sources]

    @cached_property
    def _by_input(self) -> list[_Lines]:
        return [_Lines.of(source.T.tocsr(), self._device) for source in self._sources]
