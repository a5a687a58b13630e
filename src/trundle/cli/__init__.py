"""The `trundle` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

import typer

from trundle.cli import (
    actions,
    doctor,
    localization,
    maps,
    model_making,
    model_training,
    model_using,
    regression,
    routes,
    runs,
)
from trundle.cli.console import fail, make_app, show_warnings
from trundle.errors import InputError, JobFailed


def _add(group: typer.Typer, *commands: Callable[..., None]) -> typer.Typer:
    for command in commands:
        group.command()(command)
    return group


app = make_app("An autonomy stack for sidewalk delivery robots. Start with `trundle demo`.")
_add(
    app,
    runs.demo,
    runs.sim,
    runs.world,
    runs.replay,
    routes.route,
    localization.relocalize,
    localization.localizability,
)
_add(app, model_using.segment, actions.actions, doctor.doctor, regression.compare, regression.suite)
app.add_typer(_add(maps.app, routes.footways, routes.crossings), name="map")
_models = make_app("Train a network, make it small and fast, and measure what that cost.")
_add(_models, model_training.train, model_training.adapt, model_making.optimize, model_making.quantize)
_models.add_typer(actions.app, name="actions")
app.add_typer(_add(_models, model_using.build, model_using.profile, model_using.evaluate), name="model")


def main() -> NoReturn:
    # Our matrices are tiny: a pool of BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwind, so that half-written output is removed.
    show_warnings()
    try:
        app()
    except InputError as error:
        fail(str(error), 2)
    except JobFailed as error:
        fail(str(error), 1)
    except MemoryError:
        fail("Out of memory. Give a smaller input, or a larger machine.", 1)
    except OSError as error:
        place = f" at {error.filename}" if error.filename else ""
        fail(f"{error.strerror or error}{place}. Check the path, its permissions and the free space.", 2)
    sys.exit(0)
