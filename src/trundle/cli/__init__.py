"""The `trundle` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import signal
import sys
from typing import NoReturn

from trundle.cli import localization, maps, routes, runs
from trundle.cli.console import fail, make_app, show_warnings
from trundle.errors import InputError, JobFailed

app = make_app("An autonomy stack for sidewalk delivery robots. Start with `trundle demo`.")
for _command in (runs.demo, runs.sim, runs.replay, routes.route, localization.relocalize, localization.localizability):
    app.command()(_command)
maps.app.command()(routes.footways)
app.add_typer(maps.app, name="map")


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
    except OSError as error:
        place = f" at {error.filename}" if error.filename else ""
        fail(f"{error.strerror or error}{place}. Check the path, its permissions and the free space.", 2)
    sys.exit(0)
