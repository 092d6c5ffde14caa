"""A text file as a grid of cells."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from jaxevo.errors import UsageError
from jaxevo.models.data.grids import HEAD_ROWS
from jaxevo.models.data.numbers import is_number
from jaxevo.models.data.stamps import looks_like_stamp

# Left to choose among all encodings, the detector misreads the few letters among a log's digits.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SNIFFED_LINES, _DELIMITERS = 40, [",", ";", "\t", "|", " "]
_WORD = re.compile(r'"[^"]*"|\S+')
_WIDE_SPACE, _SINGLE_SPACE = re.compile(r"\s{2,}"), re.compile(rb"(?<=\S) (?=\S)")
# Stands for a space within a cell while the line is split.
_INNER_SPACE = "\ue000"
_DATE, _TIME = re.compile(r"\d+[-/.]\w+[-/.]\d+"), re.compile(r"\d+:\d\d.*")
_RULE = re.compile(rb"^(?=.*[-=]{3})[-+=|:,; \t]+(?=\r?$)", re.M)
_FRAME = re.compile(rb"^\+[-=][-+=]*\+(?=\r?$)", re.M)
_FIRST_SAMPLE = re.compile(rb'^[|" \t]*[-+.]?\d', re.M)
_END_BYTES = 2**16


def in_utf_8(content: bytes, encoding: str | None) -> bytes:
    import charset_normalizer

    if encoding:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None:
        raise UsageError(
            "it is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with encoding= or "
            "--encoding. Parquet, Excel, MAT and compressed files need their usual suffix."
        )
    return str(decoded).encode()


def without_rules(content: bytes) -> bytes:
    """Blanks the lines that SQL clients draw. Among the samples, dashes are missing values."""
    sample = _FIRST_SAMPLE.search(content, 0, _END_BYTES)
    end = sample.start() if sample else content.rfind(b"\n", 0, _END_BYTES) + 1
    head, rules = _RULE.subn(b"", content[:end])
    return head + _FRAME.sub(b"", content[end:]) if rules else content


def is_cut_off(content: bytes, delimiter: str) -> bool:
    """Whether the last line lacks its end and some cells, as when a logger is still writing."""
    lines = [line for line in content[-_END_BYTES:].splitlines() if line][-_SNIFFED_LINES:]
    counts = [len(line.split(None if delimiter == " " else delimiter.encode())) for line in lines]
    return not content.endswith((b"\n", b"\r")) and counts[-1] < min(counts[:-1], default=0)


def grid_of(content: bytes, delimiter: str | None = None) -> tuple[pd.DataFrame, str]:
    """A row of cells for each line of UTF-8, and the delimiter."""
    head = list(itertools.islice(_lines(content), HEAD_ROWS + _SNIFFED_LINES))
    # Titles and comments would mislead, so later lines tell the layout.
    sample = [line for line in head if line.strip()][-_SNIFFED_LINES:]
    if not sample:
        raise UsageError("it is empty.")
    delimiter = delimiter or _delimiter([line.strip(" ") for line in sample])
    if _has_row_names(head, delimiter):
        return grid_of(f'"row"{delimiter}'.encode() + content, delimiter)
    if delimiter == " " and _has_spaces_within_cells(head, sample):
        grid, _ = grid_of(_SINGLE_SPACE.sub(_INNER_SPACE.encode(), content), " ")
        return grid.apply(lambda cells: cells.str.replace(_INNER_SPACE, " ")), delimiter
    width = max(len(line.split(None if delimiter == " " else delimiter)) for line in head)
    grid = pd.read_csv(
        _lines(content),
        sep=r"\s+" if delimiter == " " else delimiter,
        header=None,
        # Room for a stray cell, or for the words of a comment further down.
        names=range(width + (_SNIFFED_LINES if delimiter == " " and b"#" in content else 1)),
        index_col=False,
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    grid = grid.loc[:, [bool((cells != "").any()) or i < width for i, cells in grid.items()]]
    return (_realigned(grid, content, sample) if delimiter == " " else grid), delimiter


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8")


def _delimiter(sample: list[str]) -> str:
    import clevercsv

    def is_usual(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(line)) for line in sample) > len(sample)

    def is_spaced(line: str) -> bool:
        words = line.split()
        marked = [word for word in words if re.search("[,;|]", word)]
        is_within_numbers = all(is_number(word) and word[-1].isdigit() for word in marked)
        return len(words) > 1 and "\t" not in line and is_within_numbers

    def divides_numbers(mark: str) -> bool:
        return is_usual(re.compile(rf'[\d"] *[{mark}] *"?[-+\u2212]?\d').search)

    # Commas and spaces also occur within numbers, which the other delimiters never do.
    candidates = [mark for mark in ";\t|" if divides_numbers(mark)]
    if not candidates and is_usual(is_spaced):
        return " "
    if not candidates and divides_numbers(","):
        candidates = [mark for mark in _DELIMITERS if mark != " "]
    if len(candidates) == 1:
        return candidates[0]
    dialect = clevercsv.Sniffer().sniff("".join(sample), candidates or _DELIMITERS)
    return (dialect and dialect.delimiter) or " "


def _has_row_names(head: list[str], delimiter: str) -> bool:
    """R's write.table begins each row with its number in quotes, and has no name for those."""
    lines = [line.strip("\r\n") for line in head[:_SNIFFED_LINES]]
    cells = [re.findall(rf'"[^"]*"|[^"{delimiter}]+', line) for line in lines if line]
    header, *rows = cells or [[]]
    return (
        bool(rows)
        and all(name.startswith('"') for name in header)
        and all(len(row) == len(header) + 1 and re.fullmatch(r'"\d+"', row[0]) for row in rows)
        and not all(cell.startswith('"') for cell in rows[0])
    )


def _has_spaces_within_cells(head: list[str], sample: list[str]) -> bool:
    """Whether only wide spaces divide the columns, as the header and the samples both show."""
    rows = [_WIDE_SPACE.split(line.strip()) for line in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    spaced = [cell for row in rows[len(rows) // 4 :] for cell in row if " " in cell]
    headings = [_WIDE_SPACE.split(line.strip()) for line in head]
    return (
        width > 1
        and len(spaced) > len(rows) // 4
        and all(map(_is_one_cell, spaced))
        and any(len(row) == width and not any(map(is_number, row)) for row in headings)
    )


def _is_one_cell(text: str) -> bool:
    if looks_like_stamp(text):
        return not is_number(text.split()[-1]) or text[-4:].isdigit()
    return is_number(text) or text[0].isalpha()


def _realigned(grid: pd.DataFrame, content: bytes, sample: list[str]) -> pd.DataFrame:
    """Splits anew the lines where a name or a cell holds a space, or a cell is blank."""
    words = [list(_WORD.finditer(line.expandtabs())) for line in sample]
    counts = Counter(len(line) for line in words if any(w[0][-1].isdigit() for w in line))
    if not counts:
        return grid
    width = max(counts, key=lambda count: (counts[count], count))
    usual = [line for line in words if len(line) == width and re.search(r"\d", line[-1].string)]
    usual = usual[len(usual) // 4 :]  # Not the header.
    spans = np.array([[word.span() for word in line] for line in usual])
    starts, ends = spans[:, :, 0].min(axis=0), spans[:, :, 1].max(axis=0)
    is_aligned = bool(
        np.all(starts[1:] > ends[:-1]) and np.any(spans[:, 1:, 0] - spans[:, :-1, 1] > 1)
    )
    pairs = enumerate(itertools.pairwise(word[0] for word in usual[0]), 1)
    time = next((i for i, (a, b) in pairs if _DATE.fullmatch(a) and _TIME.fullmatch(b)), None)

    filled = (grid != "").to_numpy(bool).sum(axis=1)
    misfits = set(np.flatnonzero((filled != width) & (filled > 0)).tolist())
    first_sample = int(np.argmax((filled == width) & grid[0].str.match(r"[-+.]?\d").to_numpy(bool)))
    last_sample = np.flatnonzero(filled == width).max(initial=0)
    mended = {}
    for row, line in enumerate(itertools.islice(_lines(content), max(misfits, default=-1) + 1)):
        is_remark = line.lstrip().startswith(("#", "%", "//"))
        if row not in misfits or (row > first_sample and is_remark):
            continue
        line = re.sub(r"^\s*[#%]+", lambda mark: " " * len(mark[0]), line.expandtabs())
        cells = _split(line, width, time)
        is_sample = row > first_sample or bool(re.fullmatch(r"[-+\d.,:eE\s]*\d\s*", line))
        if cells is None and is_aligned:
            cells = _by_position(line, starts, ends)
            cells = cells if is_sample or all(cells) else None
        if cells:
            mended[row] = cells + [""] * (grid.shape[1] - width)
        elif first_sample < row < last_sample and re.match(r"\s*[-+.]?\d", line):
            raise UsageError(
                f"line {row + 1} has {filled[row]} cells where the others have {width}, so its "
                "columns are unclear. Write NaN for a missing value."
            )
    if mended:
        grid.iloc[list(mended)] = list(mended.values())
    return grid


def _split(line: str, width: int, time: int | None) -> list[str] | None:
    """By wide spaces, or keeping units with their names. One name may head a date and a `time`."""
    for separator in (_WIDE_SPACE.pattern, r"\s+(?![\[(\s])(?![^\[(]*[\])])"):
        cells = re.split(separator, line.strip())
        if time is not None and len(cells) == width - 1 and not _DATE.search(line):
            cells.insert(time, "time of day")
        if len(cells) == width:
            return cells
    return None


def _by_position(line: str, starts: np.ndarray, ends: np.ndarray) -> list[str]:
    """Each word goes to the column that it overlaps most, or lies nearest to."""
    cells: list[list[str]] = [[] for _ in starts]
    for word in _WORD.finditer(line):
        overlaps = np.minimum(ends, word.end()) - np.maximum(starts, word.start())
        cells[np.argmax(overlaps)].append(word[0])
    return [" ".join(cell) for cell in cells]
