"""Checks of users' numbers."""

import math
import numbers
from typing import Any

import numpy as np

from jaxevo.errors import UsageError

LARGEST_COUNT = 2**31 - 1


def whole_number(name: str, value: Any, low: int = 1, high: int = LARGEST_COUNT) -> int:
    """`value` as an int between `low` and `high`; 1e6 counts as whole."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and value == int(value)):
        raise UsageError(f"{name} must be a whole number, not {value!r}.")
    if value < low:
        raise UsageError(f"{name} must be at least {low}, not {value!r}.")
    if value > high:
        raise UsageError(f"{name} must be at most {high:,}, not {int(value):,}.")
    return int(value)


def real_numbers(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """`value`, a number or an array, as finite floats between `low` and `high`."""
    array = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    items = [] if array.dtype.kind in "biuf" else array.ravel().tolist()
    if not all(isinstance(item, numbers.Real) for item in items):
        raise UsageError(f"{name} must be a number, not {value!r}.")
    array = array.astype(float)
    if not np.all(np.isfinite(array)):
        raise UsageError(f"{name} must be finite, not {value!r}.")
    if np.any(array < low) or np.any(array > high):
        span = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise UsageError(f"{name} must be {span}, not {value!r}.")
    return array if array.ndim else float(array)


def real_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as one finite float between `low` and `high`."""
    number = real_numbers(name, value, low, high)
    if not isinstance(number, float):
        raise UsageError(f"{name} must be one number, not {value!r}.")
    return number


def unmasked(value: Any) -> Any:
    """`value` with NaN wherever NumPy masks it. A plain conversion would show what lies beneath."""
    if isinstance(value, np.ma.MaskedArray):
        return np.where(value.mask, np.nan, value.data) if value.mask.any() else value.data
    if isinstance(value, list | tuple):
        return [unmasked(part) for part in value]
    return value


def flag(name: str, value: Any) -> bool:
    """`value` as a bool; text such as "no" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise UsageError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
