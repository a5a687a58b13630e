"""Writes a RUN folder."""

import csv
import json
import math
from contextlib import ExitStack
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np

from trundle.arrays import Floats
from trundle.cycle import Cycle
from trundle.files.documents import dump_document
from trundle.files.tum import format_row, format_stamp
from trundle.localization.estimate import Metrics, State
from trundle.maps.store import MapStore
from trundle.mission.status import Phase
from trundle.planning.modes import Switch
from trundle.report.log import PLANNERS, STATES, Event, RunLog, Scenery
from trundle.report.run_page import write_run_page
from trundle.robot.footprint import shape_of
from trundle.settings import Settings

_SAME_FALL_M = 3.0
_WRONG_M, _WRONG_IF_LASTING_M, _LASTING_SCANS = 1.0, 0.5, 3


class RunRecorder(ExitStack):
    """Rows go straight to their files."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        super().__init__()
        self._folder, self._footprint = folder, shape_of(settings.robot).corners
        self.log = RunLog()
        (folder / "config.yaml").write_text(dump_document(settings), encoding="utf-8")
        self._trajectory = self.enter_context((folder / "trajectory.tum").open("w"))
        self._localization = csv.writer(
            self.enter_context((folder / "localization.csv").open("w")), lineterminator="\n"
        )
        self._localization.writerow(
            ["stamp", "state", "error_bound_m", *(field.name for field in fields(Metrics)), "reason"]
        )
        self._commands = csv.writer(self.enter_context((folder / "commands.csv").open("w")), lineterminator="\n")
        self._commands.writerow(["stamp", "speed_mps", "yaw_rate_radps", "planner", "phase", "reason"])
        self._state, self._phase = State.TRACKING, Phase.IDLE
        self._caution = ""
        self._fallen: list[tuple[float, float]] = []
        self._switch: Switch | None = None
        self._xy: tuple[float, float] | None = None

    def add(self, cycle: Cycle) -> None:
        estimate, command = cycle.estimate, cycle.command
        stamp = format_stamp(estimate.stamp_ns)
        if estimate.T_map_base is not None:
            self._trajectory.write(format_row(estimate.stamp_ns, estimate.T_map_base))
            self._xy = (estimate.T_map_base[0, 3], estimate.T_map_base[1, 3])
        numbers = (f"{value:.5g}" for value in (estimate.error_bound_m, *astuple(estimate.metrics)))
        self._localization.writerow([stamp, estimate.state.value, *numbers, estimate.reason])
        velocity = f"{command.speed:.3f}", f"{command.yaw_rate:.3f}"
        self._commands.writerow([stamp, *velocity, command.planner, cycle.phase, command.reason])
        self.log.add(cycle)
        self._note_changes(cycle)

    def finish(
        self,
        title: str,
        store: MapStore,
        errors_m: Floats | None,
        verdict: dict[str, Any] | None = None,
        scenery: Scenery | None = None,
    ) -> dict[str, Any]:
        """Writes the summary, with a referee's verdict if there is one, and the report."""
        log = self.log
        states, planners = log["state"], log["planner"]
        summary: dict[str, Any] = {
            "scans": len(states),
            "states": {name: int((states == index).sum()) for index, name in enumerate(STATES)},
            "duration_s": round(log.now_s, 2),
            "peak_memory_mb": peak_memory_mb(),
            "timing_ms": {stage: timing_summary(np.array(durations)) for stage, durations in log.timing_ms.items()},
        }
        if errors_m is not None and np.isfinite(errors_m).any():
            summary |= error_summary(errors_m, log["bound_m"], states)
        elif errors_m is not None:
            summary["localization_rmse_m"] = errors_m = None
        if scenery is not None or (planners >= 0).any():
            driving = max(int((planners >= 0).sum()), 1)
            summary["planner_share"] = {name: float((planners == k).sum() / driving) for k, name in enumerate(PLANNERS)}
        if self._fallen:
            summary["fallen_people"] = self._fallen
        if log.overlays.count:
            summary["masks"] = log.overlays.count
        summary |= verdict or {}
        write_summary(self._folder, summary)
        write_run_page(
            self._folder / "report.html", title, summary, log, errors_m, store, scenery or Scenery(), self._footprint
        )
        return summary

    def _note_changes(self, cycle: Cycle) -> None:
        status = cycle.status
        if (state := cycle.estimate.state) is not self._state:
            self._note("localization", f"{state.value}: {cycle.estimate.reason}".rstrip(": "), state is State.LOST)
        if status.phase is not self._phase:
            self._note("mission", f"{cycle.phase}: {status.failure}".rstrip(": "), status.phase is Phase.FAILED)
        if (switch := cycle.switch) and switch != self._switch:
            self._note("planner", f"{switch.mode.value}: {switch.cause}", bool(status.trouble))
            self._switch = switch
        if status.caution != self._caution:
            self._note("camera", status.caution or "back to normal", False)
        for x, y in status.fallen_map.tolist():
            if all(math.dist((x, y), known) > _SAME_FALL_M for known in self._fallen):
                self._fallen.append((round(x, 2), round(y, 2)))
                self.log.events.append(
                    Event(self.log.now_s, "people", f"someone lies at {x:.1f}, {y:.1f}", (x, y), True)
                )
        self._state, self._phase, self._caution = state, status.phase, status.caution
        self.log.route = status.route_map if len(status.route_map) else self.log.route

    def _note(self, kind: str, text: str, alarming: bool) -> None:
        self.log.events.append(Event(self.log.now_s, kind, text, self._xy, alarming))


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    (folder / "summary.json").write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def peak_memory_mb() -> float:
    """Not `getrusage`, whose figure starts from the parent process's."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return round(int(status["VmHWM"].split()[0]) / 1024, 1)


def timing_summary(durations_ms: Floats) -> dict[str, float]:
    median, p99, longest = np.percentile(durations_ms, [50, 99, 100]).tolist()
    return {"median": round(median, 3), "p99": round(p99, 3), "max": round(longest, 3)}


def error_summary(errors_m: Floats, bounds_m: Floats, states: Floats) -> dict[str, Any]:
    known = np.isfinite(errors_m)
    claimed_m = np.where(known & (states == STATES.index("tracking")), errors_m, 0.0)
    run, wrong = 0, 0
    for error_m in claimed_m:
        run = run + 1 if error_m > _WRONG_IF_LASTING_M else 0
        wrong += bool(error_m > _WRONG_M or run > _LASTING_SCANS)
    return {
        "localization_rmse_m": round(float(np.sqrt(np.mean(errors_m[known] ** 2))), 5),
        "localization_max_error_m": round(float(errors_m[known].max()), 5),
        "bound_held": round(float(np.mean(errors_m[known] <= bounds_m[known])), 5),
        "wrong_poses": wrong,
    }
