"""Every failure that a user can meet has a name here."""


class TrundleError(Exception):
    """A failure whose message is meant for the user."""


class InputError(TrundleError, ValueError):
    """Bad input. The message names the cause and the cure; commands exit 2."""


class BadMessage(InputError):
    """One sensor message cannot be used, though the next may be fine."""


class MissingTransform(InputError):
    """The transform tree does not join two frames."""


class BadTile(InputError):
    """A map tile is missing or does not match its checksum."""


class JobFailed(TrundleError):
    """The input was good, but the job could not be done; commands exit 1."""


class NoPath(JobFailed):
    """No free path joins two cells of a grid."""


class NoRoute(JobFailed):
    """No usable footway joins two places."""


class BadModel(InputError):
    """A network cannot be read, or a runtime refuses it."""


class NoAccelerator(InputError):
    """TensorRT, the GPU or DLA is not there."""


class StaleResult(TrundleError):
    """A borrowed result was read after its buffers had been given back."""
