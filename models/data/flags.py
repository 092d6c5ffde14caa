"""Values that a logger wrote, but marked as no measurement."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from jaxevo.models.data import columns

_QUALITY = r"((quality|status)([ _]?code)?|qualität|qual|valid|validity|flag|q)"
_SEPARATOR = r"[\s._:/(\[-]+"
# Classic OPC is good from 192 and PROFIBUS from 128. OPC UA marks a bad value by its top bit.
_OPC_UNCERTAIN = 64
_OPC_GOOD = (128, 255)
_OPC_UA_BAD = 2**31
# Loggers' codes for no value, SCPI's for an overload and for NaN, and the limits of number types.
_PLACEHOLDERS = [999.25, 32_767, 32_768, 65_535, 9.9e37, 9.91e37]
_LARGEST_FLOAT32, _RANGES_AWAY = 3.4e38, 10


def is_quality(label: object) -> bool:
    return bool(re.fullmatch(_QUALITY, str(label).strip(), re.I))


def holds_opc_codes(quality: pd.Series) -> bool:
    """Elsewhere a low number, such as 0, may well mean good."""
    return bool(_codes(quality).between(*_OPC_GOOD).mean() > 0.5)


def is_bad(quality: pd.Series, is_opc: bool) -> np.ndarray:
    """Where a quality says Bad, as a word or as a code of OPC, or a validity says no."""
    codes = _codes(quality).to_numpy()
    is_flagged = ((codes < _OPC_UNCERTAIN) & is_opc) | (codes >= _OPC_UA_BAD)
    if _is_validity(quality):
        is_flagged |= codes == 0
    if quality.dtype.kind not in "biuf":
        words = quality.astype("string[pyarrow]").fillna("")
        is_flagged |= words.str.match(r"\s*(bad|invalid)", case=False).to_numpy(bool)
    return is_flagged


def _codes(quality: pd.Series) -> pd.Series:
    """As numbers, also where they are written like 0xC0; NaN for words."""
    if quality.dtype.kind in "biuf":
        return pd.Series(quality.to_numpy(float, na_value=np.nan))
    places, cells = pd.factorize(quality, use_na_sentinel=False)
    return pd.Series(np.array([_code(str(cell)) for cell in cells], float)[places])


def _code(text: str) -> float:
    try:
        return int(text, 0)
    except ValueError:
        return {"false": 0, "true": 1}.get(text.strip().lower(), np.nan)


def _is_validity(quality: pd.Series) -> bool:
    is_named = re.search(r"(^|[\W_])valid(ity)?\W?$", str(quality.name).strip(), re.I)
    return bool(is_named and not (_codes(quality) > 1).any())


def coded_qualities(table: pd.DataFrame) -> list[int]:
    """The columns that rate another one by known codes. A pump's status of 0 or 1 is a signal."""
    rating = quality_columns(table, range(table.shape[1])).values()
    qualities = {position: table.iloc[:, position] for position in rating}
    return [
        position
        for position, quality in qualities.items()
        if holds_opc_codes(quality) or _is_validity(quality) or is_bad(quality, False).any()
    ]


def quality_columns(table: pd.DataFrame, signals: Sequence[int]) -> dict[int, int]:
    """For each signal that has one, the column such as `level.Quality`."""
    labels = [str(label).strip() for label in table.columns.tolist()]
    rating = {
        _tag_of(match[1]): position
        for position, label in enumerate(labels)
        if (match := re.fullmatch(rf"(.+?){_SEPARATOR}{_QUALITY}\W?", label, re.I))
    }
    if not rating:
        return {}
    found = {signal: rating.get(_tag_of(labels[signal]), signal) for signal in signals}
    return {signal: position for signal, position in found.items() if position != signal}


def _tag_of(label: str) -> str:
    """`level` for `Level [m]` and for `level.Value`."""
    return re.sub(rf"{_SEPARATOR}(value|val|wert|pv)$", "", columns.name_and_unit(label)[0])


def clear_placeholders(
    values: np.ndarray, names: Sequence[str], source: str, note: Callable[[str], None]
) -> None:
    """Puts NaN for a code such as -9999, where it lies far outside the rest of its column."""
    if not len(values):
        return
    for name, column in zip(names, values.T, strict=False):
        if not (_is_code(np.fmin.reduce(column)) or _is_code(np.fmax.reduce(column))):
            continue
        levels = np.unique(column[np.isfinite(column)])
        codes = [*takewhile(_is_code, levels), *takewhile(_is_code, levels[::-1])]
        rest = np.setdiff1d(levels, codes)
        if len(rest) <= 2:  # A switch may well go between 0 and 32767.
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
    if re.fullmatch(r"9{3,}(\d|\.9+)?", f"{size:.10g}"):
        return True
    return bool(
        np.isclose(size, _PLACEHOLDERS, 1e-7).any() or abs(size / _LARGEST_FLOAT32 - 1) < 0.01
    )
