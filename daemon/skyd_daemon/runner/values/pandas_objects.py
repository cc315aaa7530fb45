"""Says which parts of a pandas object go into its tree."""

import sys
from typing import Any


def pandas_type_name(kind: type) -> str | None:
    """Return one name for a family of pandas classes whose members are as good as each other, or None."""
    pandas = sys.modules["pandas"]
    if issubclass(kind, pandas.Index):
        return "pandas:Index"  # a range of labels is as good as a list of them
    if issubclass(kind, pandas.api.extensions.ExtensionArray):
        return "pandas:Column"  # its dtype says the rest
    return None


def pandas_parts(value: Any) -> list[tuple[str, Any]]:
    """Return the labels, types and values of a frame, series, index or column, and nothing for any other object.

    Pickle would show the layout in memory too, which differs between equal frames.
    """
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame):
        columns = [(str(name), column.array) for name, column in value.items()]
        return [*columns, ("index", value.index), ("columns", value.columns), *_pandas_attrs(value)]
    if isinstance(value, pandas.Series):
        return [("", value.array), ("index", value.index), ("name", value.name), *_pandas_attrs(value)]
    if isinstance(value, pandas.Index):
        # An empty index has no labels, so the type that pandas gives it is an accident.
        dtype = str(value.dtype) if len(value) else None
        return [("", value.tolist()), ("names", list(value.names)), ("dtype", dtype)]
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        parts: list[tuple[str, Any]] = [("dtype", str(value.dtype)), ("", pandas.Series(value).tolist())]
        if hasattr(value, "codes"):
            parts += [("categories", value.categories), ("ordered", value.ordered)]
        return parts
    return []


def _pandas_attrs(table: Any) -> list[tuple[str, Any]]:
    return [("attrs", table.attrs)] if table.attrs else []
