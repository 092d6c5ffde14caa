"""Time stamps, however they are written, as numbers."""

import datetime
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from jaxevo.errors import UsageError

HOUR, DAY = 3600, 86_400
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{8}[T _]\d{6}"
    rf"|\d\d?[-/. ]*{_MONTH}[-/., ]*\d{{2,4}}|{_MONTH}\.? \d\d?,? \d{{4}}"
)
_DURATION = r"P(\d+D)?T[\d.HMS]+|[\d.]+ ?(ms|s|sec|min|h)|(\d+(d|h|ms|m|s)){2,}"
_STAMP = re.compile(rf"(.*[ T_])?[-\d.]*\d:\d\d.*|(\w+,? )?({_DATE})(\D.*)?|{_DURATION}", re.I)
_PARTS = (
    r"^(?P<date>.*?)(?:(?P<hours>\d+):(?P<minutes>\d\d?)(?::(?P<seconds>\d\d?))?"
    r"(?:[.,:](?P<fraction>\d+))?(?P<suffix>.*))?$"
)
_TIME_WITHOUT_COLONS = r"(\d[T_ ])(\d\d?)[-.]?(\d\d)[-.]?(\d\d)"
# Rarer spellings, each with what makes a usual one of it.
_RESPELLINGS = [
    (r"""^(?:="|['\[])(.*)["'\]]$""", r"\1"),
    (r"^(?:L?DT|L?TOD|L?T|L?TIME|D|DATE|DATE_AND_TIME|TIME_OF_DAY)#", ""),  # IEC 61131-3
    (r"^(\d{4})[_:年](\d\d?)[_:月](\d\d?)(?:日 ?|[ _])", r"\1-\2-\3 "),
    (r"(\d)[時时](\d\d?)分(\d\d?)秒$", r"\1:\2:\3"),
    (r"(\d)[時时](\d\d?)分$", r"\1:\2"),
    (r"(\d[ _]\d\d)_(\d\d)_(\d\d)$", r"\1:\2:\3"),
    (r"([A-Za-z]{3}/?\d\d(?:\d\d)?):(\d\d:\d\d:\d\d)", r"\1 \2"),  # SAS
    (r"(^|\d )(\d\d?)h(\d\d)$", r"\1\2:\3"),
    (r"^(\d+[-/.]\d+[-/.]\d+ \d\d?)\.(\d\d)$", r"\1:\2"),
]
_RARE_SPELLING = re.compile(r"[#'\[_:年分h ]")
_SUFFIX = re.compile(
    r"(?:(?P<half>[AP])\.?\s?M\.?)? ?\(?(?P<zone>[A-Z]{1,5})?\)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)? ?(?P<year>\d{4})?"
)
# In a workbook, a time of day past 24 hours comes as a date in January 1900.
_ELAPSED_DAYS = re.compile(r"(-)|(?:1900-01-)?(\d*) ?(d|days?|\.)?")
_SUMMER_ZONE = re.compile(r"[A-Z]{1,2}DT|[CEMW]EST|BST|MESZ")
_DIGIT_FORMATS = {
    8: ["%Y%m%d"],
    10: ["%Y%m%d%H"],
    12: ["%Y%m%d%H%M", "%y%m%d%H%M%S"],
    14: ["%Y%m%d%H%M%S"],
}
# Numbers are dates only from 1990 to 2060, here in days since 1970.
_FIRST_DAY, _LAST_DAY = 7305, 32_872
_SPREADSHEET_1970, _MATLAB_1970, _JULIAN_1970 = 25_569, 719_529, 2_440_587.5
# Ticks a second, and the days from tick 0 to 1970: .NET, Windows' FILETIME, and then Unix.
_EPOCHS = [(1e7, 719_162), (1e7, 134_774), (1, 0), (1e3, 0), (1e6, 0), (1e9, 0)]
_USUAL_STEPS = np.array(
    [0.1, 0.2, 0.25, 0.5, 1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 5, 6, 10, 15, 20, 30, 60, 120)]
)


class Stamps(NamedTuple):
    """A column's times.

    Attributes:
        times: In seconds, or for plain numbers in their own unit. NaN where there is no stamp.
        kind: "date", "clock" for a time of day or a duration, or "number".
        origin: For dates without a zone, the seconds from 1970 to time 0.
        doubt: What had to be assumed.
    """

    times: np.ndarray
    kind: str
    origin: float | None = None
    doubt: str | None = None


def looks_like_stamp(cell: object) -> bool:
    text = str(cell).strip()
    if _RARE_SPELLING.search(text):
        for pattern, usual in _RESPELLINGS:
            text = re.sub(pattern, usual, text)
    return bool(_STAMP.fullmatch(text))


def read_stamps(column: pd.Series, sample_time: float | None = None) -> Stamps:
    """The times in a column. An expected `sample_time` settles a unit that it leaves open."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return _from_dates(column)
    if column.dtype.kind == "m":
        return Stamps(column.dt.total_seconds().to_numpy(float, na_value=np.nan), "clock")
    if column.dtype.kind not in "biuf":
        text = column.astype("string[pyarrow]").fillna("").str.strip()
        if any(map(looks_like_stamp, text.iloc[:5])):
            return _from_text(_respelled(text), sample_time)
        column = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    return _from_numbers(column.to_numpy(float, na_value=np.nan), str(column.name), sample_time)


def read_date_and_time(dates: pd.Series, clock: pd.Series) -> Stamps:
    """The times in a column of days and one of times of day."""
    days = read_stamps(dates)
    if clock.dtype.kind in "iuf":
        seconds = _time_of_day_from_digits(clock.to_numpy(float, na_value=np.nan), str(clock.name))
    else:
        seconds = _clock_text(_respelled(clock.astype("string[pyarrow]").fillna("").str.strip()))[0]
    return days._replace(times=days.times + seconds)


def typical_step(times: np.ndarray) -> float:
    """The mean of the steps that are near the median one, in either direction; else NaN."""
    steps = np.abs(np.diff(times))
    steps = steps[steps > 0]
    if not len(steps):
        return np.nan
    median = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps / median - 1) < 0.3].mean())


def _from_dates(moments: pd.Series) -> Stamps:
    ticks = moments.to_numpy(f"datetime64[{moments.dt.unit}]")
    first = ticks[np.argmin(np.isnat(ticks))]
    second = np.timedelta64(1, "s")
    origin = float((first - np.datetime64(0, "s")) / second) if moments.dt.tz is None else None
    return Stamps((ticks - first) / second, "date", origin)


def _respelled(text: pd.Series) -> pd.Series:
    for pattern, usual in _RESPELLINGS:
        if any(re.search(pattern, cell) for cell in text.iloc[:5]):
            text = text.str.replace(pattern, usual, regex=True)
    return text


def _from_text(text: pd.Series, sample_time: float | None) -> Stamps:
    first = next(filter(looks_like_stamp, text.iloc[:5]))
    if re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[:.\d]*", first):
        try:
            return _from_dates(pc.cast(pa.array(text), pa.timestamp("ns")).to_pandas())
        except pa.ArrowInvalid:
            pass  # Some cell needs the general way, which is ten times slower.
    if re.fullmatch(_DURATION, first, re.I):
        return read_stamps(pd.to_timedelta(text.astype(object), errors="coerce"))
    if re.fullmatch(r"\d+:\d\d([.,]\d+)?", first):
        return _from_two_fields(text, sample_time)
    if ":" not in first:
        text = text.str.replace(_TIME_WITHOUT_COLONS, r"\1\2:\3:\4", regex=True)
    seconds, dates, has_zone = _clock_text(text)
    codes, spellings = pd.factorize(dates)
    spellings = [spelling.rstrip(" ,T_") for spelling in spellings]
    elapsed = [_ELAPSED_DAYS.fullmatch(spelling) for spelling in spellings]
    if not elapsed[codes[np.argmin(np.isnan(seconds))]]:
        days = _days(spellings, codes)
        first_day = days[np.argmin(np.isnan(days))]
        seconds[np.abs(seconds) > 2 * DAY] = np.nan  # Part of the date was taken for the hours.
        times = np.round((days - first_day) * DAY, 3) + seconds
        return Stamps(times, "date", None if has_zone else first_day * DAY)
    days = np.array([float(match[2] or 0) if match else np.nan for match in elapsed])[codes]
    signs = np.array([-1 if spelling == "-" else 1 for spelling in spellings])[codes]
    times = np.where(text == "", np.nan, days * DAY + signs * seconds)
    return Stamps(_unwrapped(times, DAY), "clock")


def _clock_text(text: pd.Series) -> tuple[np.ndarray, pd.Series, bool]:
    """The seconds since midnight, the text of the dates, and whether a zone is named."""
    parts = pc.extract_regex(pa.array(text.str.replace("\n", " ")), _PARTS)

    def number(field: str, prefix: str = "0") -> np.ndarray:
        digits = pc.struct_field(parts, field).cast(pa.string())
        return np.asarray(pc.binary_join_element_wise(prefix, digits, "").cast(pa.float64()))

    def words(field: str) -> pd.Series:
        return pd.Series(pd.arrays.ArrowStringArray(pc.struct_field(parts, field)))

    codes, spellings = pd.factorize(words("suffix"))
    suffixes = [_SUFFIX.fullmatch(spelling.strip().upper()) for spelling in spellings]
    halves = np.array([suffix and suffix["half"] for suffix in suffixes], object)[codes]
    hours = number("hours")
    hours = np.select([halves == "A", halves == "P"], [hours % 12, hours % 12 + 12], hours)
    seconds = HOUR * hours + 60 * number("minutes") + number("seconds") + number("fraction", "0.")
    seconds -= np.array([_zone_offset(suffix) for suffix in suffixes])[codes]
    dates = words("date")
    if any(years := [(suffix and suffix["year"]) or "" for suffix in suffixes]):
        dates += np.array(years, object)[codes]
    return seconds, dates, any(suffix and (suffix["zone"] or suffix["sign"]) for suffix in suffixes)


def _zone_offset(suffix: re.Match[str] | None) -> float:
    """Only changes within a log matter, so a zone's name counts only as summer or winter."""
    if suffix is None:
        return np.nan
    if suffix["sign"]:
        offset = HOUR * int(suffix["hours"]) + 60 * int(suffix["minutes"] or 0)
        return -offset if suffix["sign"] == "-" else offset
    return HOUR if _SUMMER_ZONE.fullmatch(suffix["zone"] or "") else 0


def _days(spellings: list[str], codes: np.ndarray) -> np.ndarray:
    """Days since 1970. With day, month and year in a wrong order, a log would leap by months."""

    def day(spelling: str, **order: bool) -> float:
        try:
            moment = parser.parse(
                spelling.strip("-"), default=datetime.datetime(2000, 1, 1), **order
            )
        except (ValueError, OverflowError):
            return np.nan
        # An hour without minutes, such as 8 AM, is still part of this text.
        return (moment.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)).total_seconds() / DAY

    orders: list[dict[str, bool]] = [{"yearfirst": True}]
    if not re.match(r"\d{4}", spellings[0]):
        orders = [{}, {"dayfirst": True}, *orders]
    readings = [np.array([day(text, **order) for text in spellings], float) for order in orders]
    best = min(readings, key=lambda days: (np.isnan(days).sum(), np.nansum(np.abs(np.diff(days)))))
    return best[codes]


def _from_two_fields(text: pd.Series, sample_time: float | None) -> Stamps:
    """Hours and minutes, or minutes and seconds."""
    if (has_three := text.str.count(":") > 1).any():  # A stopwatch that has passed the hour.
        return _from_text(text.where(has_three, "0:" + text), sample_time)
    fields = text.str.extract(r"^(\d+):(\d\d(?:[.,]\d+)?)$")
    large = fields[0].to_numpy(float, na_value=np.nan)
    count = 60 * large + fields[1].str.replace(",", ".").to_numpy(float, na_value=np.nan)
    in_seconds = Stamps(_unwrapped(count, HOUR), "clock")
    in_minutes = Stamps(_unwrapped(60 * count, DAY), "clock")
    name = str(text.name).lower()
    if "m:ss" in name or text.str.contains("[.,]").any():
        return in_seconds
    if "h:mm" in name:
        return in_minutes
    if sample_time:
        return _nearest([in_minutes, in_seconds], sample_time)
    if np.nanmax(large) < 24 and not np.array_equal(in_minutes.times, 60 * count, equal_nan=True):
        return in_minutes  # It passes midnight.
    stamps, form = (in_minutes, "hh:mm") if np.nanmax(large) < 24 else (in_seconds, "mm:ss")
    return stamps._replace(
        doubt=f"is ambiguous, and was read as {form}. Put [hh:mm] or [mm:ss] after its name to say"
        " which it is"
    )


def _unwrapped(times: np.ndarray, period: float) -> np.ndarray:
    """A clock that starts again at `period`, as one that goes on."""
    steps = np.diff(times)
    if np.any(times >= period):
        return times
    direction = -1 if int(np.sum(steps < 0)) > max(int(np.sum(steps > 0)), 1) else 1
    wraps = np.cumsum(direction * steps < -period / 2)
    return times + direction * period * np.append(0, wraps)


def _nearest(readings: list[Stamps], sample_time: float) -> Stamps:
    return min(readings, key=lambda stamps: abs(np.log(typical_step(stamps.times) / sample_time)))


def _from_numbers(numbers: np.ndarray, name: str, sample_time: float | None) -> Stamps:
    plain = Stamps(numbers, "number")
    known = numbers[np.isfinite(numbers)]
    if not len(known) or known.min() < 0:
        return plain
    if dates := _dates_from_digits(numbers, known[0]):
        return dates
    if dates := _dates_since_epoch(numbers, known) or _dates_in_days(
        numbers, known, is_likely=bool(sample_time) or "dat" in name.lower()
    ):
        # A sample time may be stated in the column's own unit.
        return _nearest([dates, plain], sample_time) if sample_time else dates
    return _clock_from_digits(numbers, known, name, sample_time) or plain


def _dates_from_digits(numbers: np.ndarray, first: float) -> Stamps | None:
    """Such as 20240311000010."""
    for form in _DIGIT_FORMATS.get(len(str(int(first))), []):
        start = pd.to_datetime(str(int(first)), format=form, errors="coerce")
        if pd.notna(start) and _FIRST_DAY < start.timestamp() / DAY < _LAST_DAY:
            digits = pd.Series(np.floor(numbers)).astype("Int64").astype("string[pyarrow]")
            moments = pd.to_datetime(digits, format=form, errors="coerce")
            if np.mean(moments.isna() & digits.notna()) < 0.01:
                stamps = _from_dates(moments)
                return stamps._replace(times=stamps.times + np.round(numbers % 1, 2))
    return None


def _dates_since_epoch(numbers: np.ndarray, known: np.ndarray) -> Stamps | None:
    """Unix time, in seconds down to nanoseconds, and the ticks of Windows."""
    for ticks, start in _EPOCHS:
        days = np.array([known.min(), known.max()]) / (DAY * ticks) - start
        if days[0] > _FIRST_DAY and days[1] < _LAST_DAY:
            return Stamps(np.round((numbers - known[0]) / ticks, 6), "date")
    return None


def _dates_in_days(numbers: np.ndarray, known: np.ndarray, is_likely: bool) -> Stamps | None:
    """Serial dates of spreadsheets and MATLAB, and Julian days, if likely or at a usual step."""
    for start in (_SPREADSHEET_1970, _MATLAB_1970, _JULIAN_1970):
        if known.min() > start + _FIRST_DAY and known.max() < start + _LAST_DAY:
            first_day = np.floor(known[0])
            seconds = np.round(DAY * (numbers - first_day), 3)
            # Five decimals of a day are 0.864 s, so whole seconds may step more evenly.
            whole = np.round(seconds)
            if np.diff(whole).all() and _odd_steps(whole) < _odd_steps(seconds):
                seconds = whole
            step = typical_step(seconds)
            mean_step = DAY * np.ptp(known) / max(len(known) - 1, 1)
            if is_likely or np.isclose([[step], [mean_step]], _USUAL_STEPS, 0.01).any():
                return Stamps(whole if step >= 2.5 else seconds, "date", DAY * (first_day - start))
    return None


def _clock_from_digits(
    numbers: np.ndarray, known: np.ndarray, name: str, sample_time: float | None
) -> Stamps | None:
    """HHMMSS or HHMM, which shows by stepping more evenly than the plain numbers do."""
    if np.isnan(_sexagesimal(known[:1000])).any() or np.isnan(_sexagesimal(known)).any():
        return None
    in_seconds = Stamps(_unwrapped(_sexagesimal(numbers), DAY), "clock")
    in_minutes = Stamps(_unwrapped(60 * _sexagesimal(numbers), DAY), "clock")
    if "hmm" in name.lower():
        return in_seconds if "mmss" in name.lower() else in_minutes
    readings = [in_seconds, in_minutes] if known.max() < 2400 else [in_seconds]
    plain = Stamps(numbers, "number")
    if min(_odd_steps(stamps.times) for stamps in readings) >= _odd_steps(numbers):
        return _nearest([plain, *readings], sample_time) if sample_time else None
    if len(readings) > 1 and not sample_time:
        raise UsageError(
            f"The time in column {name} is ambiguous: {known[-1]:04.0f} may be hours and minutes, "
            "or minutes and seconds. Put [hhmm] or [hhmmss] after its name."
        )
    return _nearest(readings, sample_time) if sample_time else in_seconds


def _time_of_day_from_digits(numbers: np.ndarray, name: str) -> np.ndarray:
    is_in_minutes = np.nanmax(numbers) <= 2400 and "mmss" not in name.lower()
    return _sexagesimal(numbers) * (60 if is_in_minutes else 1)


def _sexagesimal(numbers: np.ndarray) -> np.ndarray:
    """HHMMSS as seconds; NaN for a number that is no such time."""
    hours, rest = np.divmod(numbers, 10_000)
    minutes, seconds = np.divmod(rest, 100)
    is_time = (hours <= 24) & (minutes < 60) & (seconds < 60)
    return np.where(is_time, HOUR * hours + 60 * minutes + seconds, np.nan)


def _odd_steps(times: np.ndarray) -> int:
    return int(np.sum(np.abs(np.abs(np.diff(times)) / typical_step(times) - 1) > 0.3))
