"""One line of what `trundle doctor` says."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    level: str = "ok"
    """`ok`, `mend`, or `fatal` if Trundle cannot use the recording at all."""
