"""Choosing a table's columns."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError, unknown_name

_UNIT = re.compile(r"\s*[(\[](.*)[)\]]$")


class DataWarning(UserWarning):
    """Something about the data that was handled, and that you should know."""


def source_of(table: pd.DataFrame) -> str:
    return str(table.attrs.get("source", "The table"))


def listed(names: Any) -> list[Any]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str | int | np.integer) else list(names)


def named(wanted: Sequence[Any]) -> list[Any]:
    """The names without the `...` that stands for all other columns."""
    return [name for name in wanted if name is not ...]


def position(table: pd.DataFrame, name: Any) -> int:
    """Where a column is: by its exact name, then in any letter case, then by number from 1."""
    labels, text = [str(label).strip() for label in table.columns], str(name).strip()
    for key in (str, str.casefold, _folded, _bare):
        found = [i for i, label in enumerate(labels) if key(label) == key(text)]
        if len(found) > 1:
            raise UsageError(
                f"{source_of(table)} has {len(found)} columns named {text}. Choose one by its "
                f"number: {' or '.join(str(i + 1) for i in found)}."
            )
        if found:
            return found[0]
    if text.isdecimal() and 1 <= int(text) <= len(labels):
        return int(text) - 1
    message = f"{source_of(table)}: {unknown_name('column', name, labels)}"
    if text.isdecimal():
        message += " Numbers count from 1."
    elif not text.isascii() and table.index.name == "line":
        message += " If these look garbled, name the file's encoding with encoding= or --encoding."
    raise UsageError(message)


def positions(table: pd.DataFrame, names: Sequence[Any]) -> list[int]:
    """`position` for each name, in a time that does not grow with the square of their number."""
    labels = [str(label).strip() for label in table.columns.tolist()]
    exact = {label: i for i, label in enumerate(labels)} if len(set(labels)) == len(labels) else {}
    return [exact[name] if name in exact else position(table, name) for name in names]


def has_columns(table: pd.DataFrame, names: Sequence[Any]) -> bool:
    return {_bare(str(name)) for name in names} <= {_bare(str(label)) for label in table.columns}


def name_and_unit(label: str) -> tuple[str, str]:
    """In lower case. The unit is what follows the name in brackets."""
    label = _folded(label.strip())
    unit = _UNIT.search(label)
    return (label[: unit.start()], unit[1].strip()) if unit else (label, "")


def _folded(label: str) -> str:
    """One spelling for letter case, accents written apart, full-width forms and the Turkish i's."""
    label = unicodedata.normalize("NFKC", label).casefold()
    return label.replace("i\u0307", "i").replace("\u0131", "i")


def _bare(label: str) -> str:
    return name_and_unit(label)[0]
