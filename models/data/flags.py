"""Values that a logger wrote, but marked as no measurement."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from jaxevo.models.data import columns

_QUALITY = r"(quality|qualität|qual|status|flag|q)"
_OPC_UNCERTAIN, _OPC_GOOD = 64, 192
# Loggers' codes for no value, SCPI's for an overload and for NaN, and the limits of number types.
_PLACEHOLDERS = [999.25, 32_767, 32_768, 65_535, 9.9e37, 9.91e37]
_LARGEST_FLOAT32, _RANGES_AWAY = 3.4e38, 10


def is_quality(label: object) -> bool:
    return bool(re.fullmatch(_QUALITY, str(label).strip(), re.I))


def holds_opc_codes(quality: pd.Series) -> bool:
    """Elsewhere a low number, such as 0, may well mean good."""
    return quality.dtype.kind in "iuf" and bool((quality == _OPC_GOOD).mean() > 0.5)


def is_bad(quality: pd.Series, is_opc: bool) -> np.ndarray:
    """Where a quality says Bad, as a word or as a code of OPC."""
    if quality.dtype.kind in "biuf":
        return (quality.to_numpy(float, na_value=np.nan) < _OPC_UNCERTAIN) & is_opc
    words = quality.astype("string[pyarrow]").fillna("")
    return words.str.match(r"\s*bad", case=False).to_numpy(bool)


def quality_columns(table: pd.DataFrame, signals: Sequence[int]) -> dict[int, int]:
    """For each signal that has one, the column such as `level.Quality`."""
    found = {}
    labels = table.columns.tolist()
    for position in set(range(len(labels))).difference(signals):
        label = str(labels[position]).strip()
        match = re.fullmatch(rf"(.+?)[\s._:/(\[-]+{_QUALITY}\W?", label, re.I)
        if match:
            name = columns.name_and_unit(match[1])[0]
            for signal in signals:
                if columns.name_and_unit(str(labels[signal]))[0] == name:
                    found[signal] = position
    return found


def clear_placeholders(
    values: np.ndarray, names: Sequence[str], source: str, note: Callable[[str], None]
) -> None:
    """Puts NaN for a code such as -9999, where it lies far outside the rest of its column."""
    if not len(values):
        return
    for name, column in zip(names, values.T, strict=False):
        codes = [x for x in (np.fmin.reduce(column), np.fmax.reduce(column)) if _is_code(x)]
        if not codes:
            continue
        rest = column[np.isfinite(column) & ~np.isin(column, codes)]
        if len(np.unique(rest)) <= 2:  # A switch may well go between 0 and 32767.
            continue
        for code in codes:
            if np.abs(rest - code).min() > _RANGES_AWAY * np.ptp(rest):
                is_code = column == code
                column[is_code] = np.nan
                note(
                    f"{source}: {code:g} stands {is_code.sum():,} times in column {name}, far from "
                    "its other values. It counts as a missing value."
                )


def _is_code(value: float) -> bool:
    size = abs(value)
    if re.fullmatch(r"9{3,}(\.9+)?", f"{size:.10g}"):
        return True
    return bool(
        np.isclose(size, _PLACEHOLDERS, 1e-7).any() or abs(size / _LARGEST_FLOAT32 - 1) < 0.01
    )
