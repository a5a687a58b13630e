"""Text files that people edit."""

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
