"""A list of bags and scenarios with thresholds, run in parallel. An interrupted suite goes on from where it was."""

import json
import math
import re
import shutil
import time
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from xml.etree import ElementTree

from pydantic import Field

from trundle.bags.reader import Bag
from trundle.errors import TrundleError
from trundle.files.atomic import check_replaceable, replacing_file, replacing_folder
from trundle.files.cache import state_of
from trundle.files.documents import Document, load_document
from trundle.files.progress import Progress, quiet
from trundle.files.tum import read_tum
from trundle.geometry.poses import from_xyz_rpy
from trundle.maps.store import MapStore, checksum
from trundle.regression.compare import compare_runs, read_summary
from trundle.replay import replay
from trundle.settings import files_named_in, load_settings
from trundle.sim.delivery import simulate
from trundle.sim.scenario import load_scenario, shipped_scenarios

_KIND = "suite's results"


class Case(Document):
    name: str = Field(pattern=r"^\w[\w. -]{0,80}$")
    scenario: str | None = None
    seed: int | None = Field(None, ge=0)
    bag: Path | None = None
    map: Path | None = None
    reference: Path | None = None
    align_reference: bool = False
    initial_pose: tuple[float, float, float, float] | None = None
    config: Path | None = None
    baseline: Path | None = Field(None, description="An earlier RUN to compare with.")
    tolerance_m: float = Field(0.05, ge=0)
    at_most: dict[str, float] = Field({}, description="By key in summary.json; nested ones are joined by dots.")
    at_least: dict[str, float] = Field({})

    def model_post_init(self, _: object) -> None:
        if (self.scenario is None) == (self.bag is None) or (self.bag is None) != (self.map is None):
            raise ValueError(f"'{self.name}' needs either a scenario, or a bag and a map")

    def beside(self, folder: Path) -> "Case":
        paths: dict[str, object] = {
            key: (folder / value.expanduser()).resolve() for key, value in self if isinstance(value, Path)
        }
        if self.scenario and self.scenario not in shipped_scenarios() and Path(self.scenario).suffix:
            paths["scenario"] = str((folder / self.scenario).resolve())
        return self.model_copy(update=paths)


class Suite(Document):
    runs: tuple[Case, ...] = Field(min_length=1)

    def model_post_init(self, _: object) -> None:
        if len({case.name.casefold() for case in self.runs}) < len(self.runs):
            raise ValueError("two runs have the same name")


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float
    failures: list[str]
    error: str = ""
    """Why it could not be run."""


def load_suite(path: Path) -> list[Case]:
    return [case.beside(path.parent) for case in load_document(path, Suite, "suite").runs]


def run_suite(cases: list[Case], output: Path, executor: Executor, progress: Progress = quiet) -> list[Outcome]:
    """Finished runs wait in a hidden folder beside the output, which the workers must be able to reach."""
    check_replaceable(output, _KIND, [path for case in cases for path in _inputs(case)])
    waiting = output.resolve().with_name(f".{output.resolve().name}.resume")
    folders = {case.name: waiting / _fingerprint(case) for case in cases}
    jobs = [
        executor.submit(_run, case, folders[case.name])
        for case in cases
        if not _succeeded_in_running(folders[case.name])
    ]
    for job in progress(as_completed(jobs), "Running", len(jobs)):
        job.result()
    outcomes = [Outcome(**json.loads((folders[case.name] / "outcome.json").read_text())) for case in cases]
    with replacing_folder(output, _KIND) as staged:
        for name, folder in folders.items():
            if (folder / "run").exists():
                shutil.copytree(folder / "run", staged / "runs" / name)
        _junit(outcomes).write(staged / "junit.xml", "utf-8", xml_declaration=True)
    shutil.rmtree(waiting)
    return outcomes


def _succeeded_in_running(folder: Path) -> bool:
    return (folder / "outcome.json").exists() and not json.loads((folder / "outcome.json").read_text())["error"]


def _inputs(case: Case) -> list[Path]:
    """With the files that its settings and scenario name. One that cannot be read is reported by its run."""
    paths = [value for _, value in case if isinstance(value, Path)]
    with suppress(TrundleError):
        paths += files_named_in(load_settings(case.config))
        if case.scenario and Path(case.scenario).is_absolute():
            paths += [Path(case.scenario), *filter(None, [load_scenario(case.scenario).district.osm])]
    return paths


def _fingerprint(case: Case) -> str:
    return checksum(f"{case.model_dump_json()} {state_of(_inputs(case))}".encode())[:16]


def _run(case: Case, folder: Path) -> None:
    start_s, failures, error = time.monotonic(), [], ""
    try:
        _make_run(case, folder / "run")
        failures = _failures(case, folder / "run")
    except (TrundleError, OSError) as problem:
        error = str(problem)
    with replacing_file(folder / "outcome.json") as staged:
        staged.write_text(json.dumps(asdict(Outcome(case.name, time.monotonic() - start_s, failures, error))))


def _make_run(case: Case, output: Path) -> None:
    settings = load_settings(case.config)
    if case.bag is not None and case.map is not None:
        pose = case.initial_pose
        hint = None if pose is None else from_xyz_rpy(*pose[:3], yaw=math.radians(pose[3]))
        reference = None if case.reference is None else read_tum(case.reference)
        replay(
            Bag(case.bag, settings.sensors, settings.uses_camera),
            MapStore(case.map),
            settings,
            output,
            hint,
            reference,
            align_reference=case.align_reference,
        )
    else:
        scenario = load_scenario(str(case.scenario))
        simulate(
            case.name,
            scenario if case.seed is None else scenario.model_copy(update={"seed": case.seed}),
            settings,
            output,
        )


def _failures(case: Case, run: Path) -> list[str]:
    """Unless the case says otherwise, a scenario must be delivered with no incident, and no pose may be wrong."""
    summary = read_summary(run)
    never = ("collisions", "falls", "left_walkable", "hard_brakings", "wrong_poses")
    at_most = {key: 0.0 for key in never if key in summary or (case.reference and key == "wrong_poses")}
    at_least = {"delivered" if case.scenario else "states.tracking": 1.0}
    failures = []
    for limits, sign, word in ((at_most | case.at_most, 1, "over"), (at_least | case.at_least, -1, "under")):
        for key, limit in limits.items():
            if not isinstance(value := summary.get(key), int | float):
                failures.append(summary.get("reference_problem") or f"summary.json has no number '{key}'")
            elif sign * value > sign * limit:
                failures.append(f"{key} is {value}, {word} {limit:g}")
    differences = compare_runs(case.baseline, run, case.tolerance_m) if case.baseline else []
    return failures + [f"against the baseline, {d.what}: {d.before} -> {d.after}" for d in differences if d.too_much]


def _junit(outcomes: list[Outcome]) -> "ElementTree.ElementTree[ElementTree.Element]":
    counts = {
        "tests": len(outcomes),
        "failures": sum(bool(o.failures) for o in outcomes),
        "errors": sum(bool(o.error) for o in outcomes),
    }
    root = ElementTree.Element("testsuite", {key: str(count) for key, count in counts.items()}, name="trundle")
    for outcome in outcomes:
        case = ElementTree.SubElement(
            root, "testcase", classname="trundle", name=outcome.name, time=f"{outcome.seconds:.1f}"
        )
        if message := outcome.error or "; ".join(outcome.failures):
            ElementTree.SubElement(
                case, "error" if outcome.error else "failure", message=re.sub(r"[\x00-\x1f]", " ", message)
            )
    return ElementTree.ElementTree(root)
