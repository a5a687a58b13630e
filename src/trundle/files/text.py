"""Text that people type."""

import math
import re
from pathlib import Path

from trundle.errors import InputError


def read_text(path: Path, what: str, limit_mb: int) -> str:
    """`what` names the kind of file in messages, such as "settings file"."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit_mb * 2**20 + 1)
    except FileNotFoundError:
        raise InputError(f"The {what} {path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}. Give a readable file.") from None
    except UnicodeDecodeError:
        raise InputError(f"The {what} {path} is not UTF-8 text. Check the path, or save it as UTF-8.") from None
    if len(text) > limit_mb * 2**20:
        raise InputError(f"The {what} {path} is over the limit of {limit_mb} MB. Check that it is the right file.")
    return text


def parse_numbers(text: str, option: str, form: str) -> list[float]:
    """Parse an option such as `1.5,2,0,90` against a form such as `x,y,z,yaw_deg`."""
    try:
        values = [float(part) for part in re.split(r"\s*,\s*|\s+", text.replace("\u2212", "-").strip("()[] "))]
    except ValueError:
        values = []
    if len(values) != len(form.split(",")) or not all(math.isfinite(value) and abs(value) < 1e8 for value in values):
        raise InputError(f"{option} is '{text}', but should be {len(form.split(','))} numbers: {option}={form}")
    return values
