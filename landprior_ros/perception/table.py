"""Parallel arrays with one row per thing: what detections and landmarks have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from landprior_ros.arrays import Array
from landprior_ros.perception.names import canonical

Self = TypeVar("Self", bound="Table")

NONE = -1  # in a column of indices or ids


def column(*shape: int, default: ArrayLike = np.nan) -> Any:
    """One entry of `shape` per row, typed like `default`, which fills in if none is given."""
    return field(default=None, metadata={"shape": shape, "default": np.asarray(default)})


@dataclass(frozen=True, eq=False)
class Table:
    category: Array

    def __post_init__(self) -> None:
        columns = vars(self)
        columns["category"] = np.asarray(self.category, dtype=str)
        rows = len(self)
        for name, shape, default in self._columns():
            given = columns[name]
            values = np.full((rows, *shape), default) if given is None else given
            columns[name] = np.asarray(values, default.dtype.type).reshape(rows, *shape)

    def __len__(self) -> int:
        return len(self.category)

    def __getitem__(self: Self, rows: Any) -> Self:
        """The rows picked by an index, a slice, a mask or a list of indices."""
        picked = np.atleast_1d(np.arange(len(self))[rows])
        return self._of({name: values[picked] for name, values in vars(self).items()})

    def updated(self: Self, rows: Any, values: Self) -> Self:
        """A copy in which these rows are those of `values`."""
        order = np.arange(len(self))
        if np.array_equal(rows, order):
            return values
        order[rows] = len(self) + np.arange(len(values))
        return self.concatenate([self, values])[order]

    @classmethod
    def empty(cls: type[Self]) -> Self:
        return cls(np.array([], dtype=str))

    @classmethod
    def concatenate(cls: type[Self], parts: Sequence[Self]) -> Self:
        parts = parts or [cls.empty()]
        names = [spec.name for spec in fields(cls)]
        return cls._of({name: np.concatenate([getattr(p, name) for p in parts]) for name in names})

    @classmethod
    @cache
    def _columns(cls) -> list[tuple[str, tuple[int, ...], Array]]:
        return [(f.name, f.metadata["shape"], f.metadata["default"]) for f in fields(cls)[1:]]

    @classmethod
    def _of(cls: type[Self], columns: dict[str, Array]) -> Self:
        """From columns that are already what `__post_init__` makes."""
        table = object.__new__(cls)
        vars(table).update(columns)
        return table

    def named(self, *names: str) -> Array:
        """Which rows are of one of these categories, in any letter case."""
        wanted = {canonical(name) for name in names}
        return np.array([canonical(name) in wanted for name in self.category], dtype=bool)

    def passing(self, thresholds: Mapping[str, float]) -> Array:
        """Which rows have one of these names, and its `score`."""
        return vars(self)["score"] >= [thresholds.get(name, np.inf) for name in self.category]
