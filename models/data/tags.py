"""A historian's export, with a row for each tag and time, as a table with a column for each tag."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data import columns, flags, spacing
from jaxevo.models.data.clocks import INDEX, Clock, find_clock
from jaxevo.models.data.numbers import holds_numbers, place
from jaxevo.models.data.stamps import Stamps, looks_like_stamp, typical_step

_MOST_COLUMNS, _MOST_CELLS = 10, 200_000_000
_STEADY_PHASE, _NEARLY_HALF = 0.5, 0.4
_TAG_NAME = re.compile(r"(tag|channel|sensor|signal|point|variable)[ _]?(id|no|index)?|id")
_VALUE_NAME = re.compile(r"(_|var|tag ?)?(value|val|wert|valeur|valor|reading)")


def with_tags_as_columns(table: pd.DataFrame, wanted: Sequence[Any]) -> pd.DataFrame:
    """The table itself, unless one of its columns says which signal each row's value is.

    The tags among several `wanted` names give the rows, unless a `...` there wants the others too.
    A table that was made from tags has `attrs["from_tags"]` set.
    """
    wants_all, wanted = ... in wanted, columns.named(wanted)
    if table.shape[1] > _MOST_COLUMNS or len(table) < 2:
        return table
    if len(wanted) > 1 and columns.has_columns(table, wanted):
        return table
    names = [columns.name_and_unit(str(label))[0] for label in table.columns]
    labelled = [i for i, name in enumerate(names) if _holds_tags(table.iloc[:, i], name)]
    if not labelled:
        return table
    named_values = [i for i, name in enumerate(names) if _VALUE_NAME.fullmatch(name)]
    try:
        clock = find_clock(table, None, labelled + named_values)
        if clock is None:
            return table
        stamps = clock.read(table)
    except UsageError:  # The time is unclear, and the user may yet say what to do about that.
        return table
    others = [i for i in range(len(names)) if i not in (*labelled, *clock.positions)]
    values = named_values or [i for i in others if holds_numbers(table.iloc[:, i])]
    if len(values) != 1:
        return table
    asked = {columns.name_and_unit(str(name))[0] for name in wanted}
    found = []
    for position in set(labelled) - set(values):
        codes, labels = pd.factorize(table.iloc[:, position])
        if 1 < len(labels) <= len(table) // 2 + 1 and np.all(codes >= 0):
            tags = [f"{tag:g}" if isinstance(tag, float) else str(tag).strip() for tag in labels]
            is_asked = any(columns.name_and_unit(tag)[0] in asked for tag in tags)
            if is_asked or _run_side_by_side(codes, stamps.times):
                found.append(((is_asked, len(tags), -position), codes, tags))
    if not found:
        return table
    _, codes, tags = max(found, key=lambda candidate: candidate[0])
    is_chosen = np.array([columns.name_and_unit(tag)[0] in asked for tag in tags])
    is_chosen |= wants_all or is_chosen.sum() < 2
    times = _past_repeated_hour(stamps, codes)
    return _pivoted(table, clock, times, values[0], codes, tags, is_chosen[codes])


def _holds_tags(column: pd.Series, name: str) -> bool:
    if column.dtype.kind in "biufcMm":
        return bool(_TAG_NAME.fullmatch(name)) and bool(np.all(column.iloc[:100] % 1 == 0))
    return not (looks_like_stamp(column.iloc[0]) or holds_numbers(column))


def _run_side_by_side(codes: np.ndarray, times: np.ndarray) -> bool:
    """Tags share stamps, take turns or each start anew. The states of one signal do not."""
    is_change = np.diff(codes) != 0
    steps = np.diff(times)
    direction = np.sign(np.nansum(np.sign(steps[~is_change])))
    starts_anew = np.mean(direction * steps[is_change] < 0) > 0.9
    return bool(starts_anew or np.mean(is_change) > 0.9 or np.mean(steps[is_change] == 0) > 0.5)


def _past_repeated_hour(stamps: Stamps, codes: np.ndarray) -> np.ndarray:
    """Times that go on where the local time of every tag goes back an hour."""
    if stamps.origin is None or not pd.DataFrame({0: codes, 1: stamps.times}).duplicated().any():
        return stamps.times
    times = stamps.times.copy()
    for rows in pd.Series(codes).groupby(codes).indices.values():
        if times[rows[0]] > times[rows[-1]]:
            rows = rows[::-1]
        shifts = spacing.clock_changes(np.diff(times[rows]), stamps.origin + times[rows[1:]], None)
        if not np.any(shifts > 0):
            return stamps.times
        times[rows[1:]] += np.cumsum(np.maximum(shifts, 0))
    return times


def _pivoted(
    table: pd.DataFrame,
    clock: Clock,
    times: np.ndarray,
    value: int,
    codes: np.ndarray,
    tags: list[str],
    is_chosen: np.ndarray,
) -> pd.DataFrame:
    source = columns.source_of(table)
    if np.isnan(times).any():
        row = int(np.argmax(np.isnan(times)))
        raise UsageError(f"{place(table, row, source)}: the time stamp is missing or unreadable.")
    cells = table.iloc[:, value].array
    entries = pd.DataFrame({"tag": codes, "time": times, "value": cells}).drop_duplicates()
    if (is_second := entries.duplicated(["tag", "time"]) & is_chosen[entries.index]).any():
        row = int(is_second.idxmax())
        raise UsageError(
            f"{place(table, row, source)}: the tag {tags[codes[row]]} has a second value for this "
            "time stamp. Keep one, or export the times in UTC."
        )
    leader = int(np.argmax(np.bincount(codes[is_chosen])))
    aligned = _aligned(times, codes, leader)
    moments = np.unique(aligned[is_chosen])
    if len(moments) * len(tags) > _MOST_CELLS:
        raise UsageError(
            f"{source} has {len(tags):,} tags at {len(moments):,} times, past the limit of "
            f"{_MOST_CELLS:,} cells. Export fewer tags."
        )
    rows = np.full((len(tags), len(moments)), -1)
    # Of a faster tag's values the nearest is written last, and holds.
    kept = np.argsort(-np.abs(times - aligned), kind="stable")
    kept = kept[np.isin(aligned[kept], moments)]
    rows[codes[kept], np.searchsorted(moments, aligned[kept])] = kept
    stamped = np.where(rows[leader] >= 0, rows[leader], rows[np.unique(codes[is_chosen])].max(0))
    stamps = table.iloc[stamped, [i for i in clock.positions if i != INDEX]]
    signals = {tag: cells.take(at, allow_fill=True) for tag, at in zip(tags, rows, strict=True)}
    for position in [i for i, label in enumerate(table.columns) if flags.is_quality(label)]:
        quality = table.iloc[:, position]
        is_bad = flags.is_bad(quality, flags.holds_opc_codes(quality))[rows] & (rows >= 0)
        for tag in np.flatnonzero(is_bad.any(axis=1)):
            signals[f"{tags[tag]} quality"] = np.where(is_bad[tag], "Bad", "Good")
    wide = pd.concat([stamps, pd.DataFrame(signals, stamps.index)], axis=1)
    wide.attrs = {**table.attrs, "from_tags": True}
    return wide


def _aligned(times: np.ndarray, codes: np.ndarray, leader: int) -> np.ndarray:
    """Tags are polled one after another, so each stamp goes to the `leader`'s of the same scan."""
    grid = np.unique(times[codes == leader])
    if len(grid) < 2:
        return times
    step, edges = typical_step(grid), (grid[:-1] + grid[1:]) / 2
    phases = np.exp(2j * np.pi * (times - grid[np.searchsorted(edges, times)]) / step)
    scans = times.copy()
    for rows in pd.Series(codes).groupby(codes).indices.values():
        mean = phases[rows].mean()
        if abs(mean) > _STEADY_PHASE:
            lag = np.angle(mean) / (2 * np.pi)
            if abs(lag) > _NEARLY_HALF:  # Either scan is as near, so the log's start decides.
                lag = lag % 1 - (times[rows].min() < grid[0])
            scans[rows] -= lag * step
    nearest = grid[np.searchsorted(edges, scans)]
    is_near = np.minimum(np.abs(scans - nearest), np.abs(times - nearest)) <= step / 2
    return np.where(is_near, nearest, times)
