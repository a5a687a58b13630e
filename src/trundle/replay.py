"""Runs the stack on a recording."""

from pathlib import Path
from typing import Any

from trundle.arrays import Floats, Transform
from trundle.bags.reader import Bag
from trundle.bags.view import ViewWriter
from trundle.files.atomic import replacing_folder
from trundle.files.progress import Progress, quiet
from trundle.geometry.trajectory import Trajectory
from trundle.maps.store import MapStore
from trundle.report.reference import errors_against
from trundle.report.run import RunRecorder
from trundle.settings import Settings
from trundle.stack import Stack
from trundle.warmup import warm_all


def replay(
    bag: Bag,
    store: MapStore,
    settings: Settings,
    output: Path,
    hint: Transform | None = None,
    reference: Trajectory | None = None,
    goal: Floats | None = None,
    progress: Progress = quiet,
    align_reference: bool = False,
    mcap: bool = False,
) -> dict[str, Any]:
    """Writes a RUN folder and returns its summary. With a goal, the planners say what they would have commanded."""
    with replacing_folder(output, "run", [bag.path, store.folder]) as folder, RunRecorder(folder, settings) as recorder:
        stack = recorder.enter_context(Stack(store, settings, hint))
        view = recorder.enter_context(ViewWriter(folder / "view", settings.robot)) if mcap else None
        for _ in progress([None], "Compiling", None):
            warm_all(settings)
        if goal is not None:
            stack.go_to(goal)
        for measurement in bag.measurements(progress, "Replaying scans"):
            if cycle := stack.feed(measurement):
                stack.permit_crossing()
                recorder.add(cycle)
                if view:
                    view.add(cycle)
        errors_m, verdict = None, {"failure": stack.status.failure} if stack.status.failure else dict[str, Any]()
        if reference is not None:
            errors_m, problem = errors_against(*recorder.log.beside(reference), align_reference)
            verdict |= {"localization_rmse_m": None, "reference_problem": problem} if problem else {}
        return recorder.finish(f"Replay of {bag.path.resolve().name}", store, errors_m, verdict)
