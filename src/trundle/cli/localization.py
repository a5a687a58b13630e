"""Commands about localization alone."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from trundle.cli.console import BagArgument, Config, MapOption, progress, say
from trundle.errors import InputError

_FIRST_DISTRICT_SEED = 9001


def relocalize(
    bag: BagArgument,
    map_folder: MapOption,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.tum", help="For the accepted poses.")],
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Try every Nth scan.")] = 1,
    no_gnss: Annotated[bool, typer.Option("--no-gnss", help="Search the whole map each time.")] = False,
    config: Config = None,
) -> None:
    """Treat scans as cold starts, and write the poses that are accepted."""
    from trundle.bags.reader import Bag
    from trundle.files.atomic import replacing_file
    from trundle.files.tum import format_row
    from trundle.localization.localizability import load_boundary
    from trundle.localization.relocalization.query import Refusal
    from trundle.localization.relocalization.relocalizer import Relocalizer
    from trundle.maps.store import MapStore
    from trundle.relocalize import cold_starts
    from trundle.settings import load_settings

    settings, store = load_settings(config), MapStore(map_folder)
    drive = Bag(bag, settings.sensors, with_near_field=False).measurements(progress, "Relocalizing")
    relocalizer = Relocalizer(store, load_boundary(settings.localization.boundary_file))
    outcomes: Counter[str] = Counter(accepted=0)
    with replacing_file(output, [bag, map_folder]) as path, path.open("w") as file:
        for start in cold_starts(drive, store, settings, every, not no_gnss):
            outcome = start.solve(relocalizer)
            outcomes[outcome.value if isinstance(outcome, Refusal) else "accepted"] += 1
            file.write("" if isinstance(outcome, Refusal) else format_row(start.stamp_ns, outcome))
    counts = ", ".join(f"{count} {name}" for name, count in outcomes.items())
    say(f"{outcomes.total()} cold starts: {counts}. Poses: {output}")


def localizability(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.yaml", help="For the fitted boundary.")],
    bags: Annotated[list[Path] | None, typer.Argument(metavar="[BAG]...", help="Your drives.")] = None,
    poses: Annotated[list[Path] | None, typer.Option(metavar="FILE.tum", help="Trusted poses, once per bag.")] = None,
    simulated: Annotated[int, typer.Option(min=0, metavar="N", help="Also fit on N generated districts.")] = 2,
    config: Config = None,
) -> None:
    """Fit the boundary between right and wrong matches, and the error bound, to your own drives."""
    from tempfile import TemporaryDirectory

    import numpy as np

    from trundle.bags.reader import Bag
    from trundle.calibration import drives
    from trundle.calibration.fit import fit_boundary, rates
    from trundle.calibration.trials import run_trials
    from trundle.files.atomic import replacing_file
    from trundle.files.documents import dump_document
    from trundle.files.tum import read_tum
    from trundle.localization.localizability import load_boundary
    from trundle.settings import load_settings

    bags, poses, settings = bags or [], poses or [], load_settings(config)
    if len(bags) != len(poses) or not (bags or simulated):
        raise InputError(f"There are {len(bags)} bags and {len(poses)} pose files. Give each bag its --poses FILE.tum.")
    recorded = [
        (Bag(bag, settings.sensors, with_near_field=False), read_tum(file))
        for bag, file in zip(bags, poses, strict=True)
    ]
    names = [*(bag.resolve().name for bag in bags), *(f"simulated district {k + 1}" for k in range(simulated))]
    with TemporaryDirectory() as scratch, replacing_file(output, [*bags, *poses]) as path:
        sources = [drives.from_bag(*pair, settings, Path(scratch, str(k)), progress) for k, pair in enumerate(recorded)]
        sources += [drives.from_simulator(_FIRST_DISTRICT_SEED + k, progress) for k in range(simulated)]
        shipped, rng = load_boundary(None), np.random.default_rng(0)
        groups = [
            list(run_trials(progress(samples, "Matching", len(samples)), store, shipped, rng))
            for samples, store in sources
        ]
        boundary = fit_boundary(groups, ", ".join(names))
        path.write_text(dump_document(boundary), encoding="utf-8")
    for name, trials in zip(names, groups, strict=True):
        found = rates(boundary, trials)
        say(
            f"{name}: {found.false_alarms:.1%} of {found.right} right matches doubted; {found.missed:.1%} of "
            f"{found.wrong} wrong ones believed, {found.missed_when_sure:.1%} surely enough for a cold start."
        )
    say(f"Wrote {output}. To use it, set localization.boundary_file to that path.")
