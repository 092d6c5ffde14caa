"""Options that the commands for models and detectors share."""

import csv
from typing import Any


def names_in(text: str) -> list[str]:
    """Split as a line of CSV is, so that a quoted name may hold a comma."""
    return [name.strip() for name in next(csv.reader([text]), []) if name.strip()]


def time_in(option: str | None) -> Any:
    return False if option and option.lower() == "none" else option
