"""The localizer's state machine: what came of a scan in, what the pose is worth out."""

from dataclasses import dataclass, replace
from enum import Enum, auto

_MISFITS_BEFORE_LOST = 3  # The most scans for which a pose may be half a metre off.
_BLIND_SCANS_BEFORE_LOST = 10  # A second: someone has passed close by in less, and dead reckoning is still good.
_FITS_TO_RESUME = 3  # One scan may fit a wrong pose by chance.


class Mode(Enum):
    NO_POSE = auto()
    FOLLOWING = auto()
    COASTING = auto()
    """The scans say nothing, and dead reckoning carries the pose."""
    MISFITTING = auto()
    """A scan has spoken against the pose."""
    DRIFTED = auto()
    """Lost, but probably near the old pose."""
    CARRIED_OFF = auto()
    """Lost, and perhaps anywhere."""


class Event(Enum):
    FORGET = auto()
    """An operator has given a hint, or asked for a search."""
    FOUND = auto()
    """A scan has borne out a hint or the relocalizer's answer."""
    FIT = auto()
    MISFIT = auto()
    BLIND = auto()
    BOUND_TOO_WIDE = auto()


@dataclass(frozen=True)
class Health:
    mode: Mode = Mode.NO_POSE
    misfits: int = 0
    blind_scans: int = 0
    """Both since the last fit."""
    fits: int = 0
    """In a row, while lost."""

    @property
    def is_lost(self) -> bool:
        return self.mode in (Mode.NO_POSE, Mode.DRIFTED, Mode.CARRIED_OFF)

    def after(self, event: Event) -> "Health":
        if event is Event.FORGET:
            return Health()
        if event is Event.FOUND:
            return Health(Mode.FOLLOWING)
        if self.is_lost:  # The old pose may still be right, as after a crowd has passed, but it must prove that.
            fits = self.fits + 1 if event is Event.FIT else 0
            return Health(Mode.FOLLOWING) if fits >= _FITS_TO_RESUME else replace(self, fits=fits)
        if event is Event.FIT:
            return Health(Mode.FOLLOWING)
        misfits, blind_scans = self.misfits + (event is Event.MISFIT), self.blind_scans + (event is Event.BLIND)
        if event is Event.BOUND_TOO_WIDE or misfits >= _MISFITS_BEFORE_LOST or blind_scans >= _BLIND_SCANS_BEFORE_LOST:
            return Health(Mode.CARRIED_OFF if misfits else Mode.DRIFTED)
        return Health(Mode.MISFITTING if misfits else Mode.COASTING, misfits, blind_scans)
