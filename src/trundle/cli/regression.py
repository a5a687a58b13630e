"""Commands that catch regressions."""

import math
from concurrent.futures import Executor
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from trundle.cli.console import progress
from trundle.cli.model_options import say_table
from trundle.errors import InputError, JobFailed


def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN", help="The earlier run.")],
    after: Annotated[Path, typer.Argument(metavar="RUN", help="The later run, of the same bag or scenario.")],
    tolerance: Annotated[float, typer.Option(min=0, metavar="METRES", help="How far a pose may move.")] = 0.05,
) -> None:
    """Show what changed between two runs, and exit 1 if it is too much."""
    from trundle.regression.compare import compare_runs

    if math.isnan(tolerance):
        raise InputError("--tolerance should be a number of metres.")
    rows = compare_runs(before, after, tolerance)
    say_table(
        [("", "", "Before", "After"), *(("FAIL" * row.too_much, row.what, row.before, row.after) for row in rows)]
    )
    if failed := [row.what for row in rows if row.too_much]:
        raise JobFailed(f"Past the tolerance: {'; '.join(failed)}.")


def suite(
    file: Annotated[Path, typer.Argument(metavar="SUITE.yaml", help="Bags and scenarios, with thresholds.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="For the runs and junit.xml.")],
    jobs: Annotated[int | None, typer.Option(min=1, help="Local processes. One a core by default.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
) -> None:
    """Run a suite of bags and scenarios. Run it again to resume."""
    from trundle.regression.suite import load_suite, run_suite

    cases = load_suite(file)
    with ExitStack() as resources:
        outcomes = run_suite(cases, output, _executor(jobs, scheduler, resources), progress)
    say_table([("FAIL" if o.error or o.failures else "ok", o.name, o.error or "; ".join(o.failures)) for o in outcomes])
    if failed := sum(bool(each.error or each.failures) for each in outcomes):
        raise JobFailed(f"{failed} of {len(outcomes)} runs failed. See {output / 'junit.xml'}.")


def _executor(jobs: int | None, scheduler: str | None, resources: ExitStack) -> Executor:
    if scheduler is None:
        from trundle.background import process_pool

        return resources.enter_context(process_pool(jobs))
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. Install Trundle with its extra: pip install '.[cluster]'")
    try:
        return resources.enter_context(import_module("distributed").Client(scheduler, timeout=10)).get_executor(
            pure=False
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {scheduler}: {error}. Check the address.") from None
