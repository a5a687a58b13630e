from functools import reduce

import pytest

from trundle.localization.health import Event, Health, Mode

FOUND, FIT, MISFIT, BLIND = Event.FOUND, Event.FIT, Event.MISFIT, Event.BLIND


@pytest.mark.parametrize(
    ("events", "mode"),
    [
        ([MISFIT, MISFIT, FIT, MISFIT, MISFIT], Mode.MISFITTING),
        ([MISFIT, BLIND, MISFIT, MISFIT], Mode.CARRIED_OFF),
        ([BLIND] * 9, Mode.COASTING),
        ([BLIND] * 10, Mode.DRIFTED),
        ([Event.BOUND_TOO_WIDE, FIT, FIT, BLIND, FIT, FIT], Mode.DRIFTED),
        ([MISFIT] * 3 + [FIT] * 3, Mode.FOLLOWING),
        ([Event.FORGET], Mode.NO_POSE),
        ([Event.FORGET, FOUND], Mode.FOLLOWING),
    ],
)
def test_what_follows_from_a_run_of_scans(events, mode):
    assert reduce(Health.after, [FOUND, *events], Health()).mode is mode
