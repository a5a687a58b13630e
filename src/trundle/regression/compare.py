"""What changed between two RUN folders of one bag or scenario."""

import csv
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trundle.errors import InputError
from trundle.files.text import read_text
from trundle.files.tum import read_tum
from trundle.geometry.poses import between, log

_SAME_STAMP_S = 1e-4
_LEVER_M = 2.0  # A turn counts as the way that it moves a point so far from the robot.
_STATES_CHANGED_SHARE = 0.01
_MORE_IS_WORSE = ("collisions", "at_fault_collisions", "falls", "left_walkable", "hard_brakings", "wrong_poses")


@dataclass(frozen=True)
class Difference:
    what: str
    before: str
    after: str
    too_much: bool = False


def compare_runs(before: Path, after: Path, tolerance_m: float) -> list[Difference]:
    """Times and memory are shown but never count, since they depend on the machine."""
    old, new = read_summary(before), read_summary(after)
    rows = [
        Difference(
            key, str(old.get(key, "-")), str(new.get(key, "-")), _is_worse(key, old.get(key), new.get(key), tolerance_m)
        )
        for key in dict.fromkeys([*old, *new])
        if old.get(key) != new.get(key) and not key.endswith((".max", ".median"))
    ]
    if (before / "localization.csv").exists() or (after / "localization.csv").exists():
        rows += _scan_by_scan(before, after, tolerance_m)
    texts = [(run / "config.yaml").read_text(errors="replace").splitlines() for run in (before, after)]
    settings = [Difference("setting", a.strip(), b.strip()) for a, b in zip(*texts, strict=False) if a != b]
    return rows + (settings if len(texts[0]) == len(texts[1]) else [Difference("settings", "differ", "in their keys")])


def read_summary(run: Path) -> dict[str, Any]:
    """With nested keys joined by dots, as in `timing_ms.cycle.p99`."""

    def flat(content: Any, prefix: str) -> dict[str, Any]:
        if not isinstance(content, dict):
            return {prefix[:-1]: round(content, 4) if isinstance(content, float) else content}
        return {name: leaf for key, value in content.items() for name, leaf in flat(value, f"{prefix}{key}.").items()}

    try:
        return flat(json.loads(read_text(run / "summary.json", "run's summary", 16)), "")
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{run / 'summary.json'} is damaged: {error}. Make the run again.") from None


def _is_worse(key: str, old: Any, new: Any, tolerance_m: float) -> bool:
    if not isinstance(old, int | float) or not isinstance(new, int | float):
        return key == "localization_rmse_m" and old is not None and new is None
    allowed = {"localization_rmse_m": tolerance_m} | dict.fromkeys(_MORE_IS_WORSE, 0.0)
    return bool(new - old > allowed.get(key, math.inf) or (key == "delivered" and new < old))


def _scan_by_scan(before: Path, after: Path, tolerance_m: float) -> list[Difference]:
    old_states, new_states = (_states(run) for run in (before, after))
    if not (shared := old_states.keys() & new_states.keys()):
        raise InputError(f"{before} and {after} share no scan. Give two runs of the same bag or scenario.")
    changed = sum(old_states.get(stamp) != new_states.get(stamp) for stamp in old_states | new_states)
    rows = [
        Difference(
            "scans in another state, or missing", "", str(changed), changed > _STATES_CHANGED_SHARE * len(shared)
        )
    ]
    if all((run / "trajectory.tum").stat().st_size for run in (before, after)):
        old, new = (read_tum(run / "trajectory.tum") for run in (before, after))
        pairs = [(t, pose, new.at(t, _SAME_STAMP_S)) for t, pose in zip(old.stamps_ns, old.poses, strict=True)]
        gaps_m = {t: math.dist(pose[:3, 3], other[:3, 3]) for t, pose, other in pairs if other is not None}
        if gaps_m:
            worst = max(gaps_m, key=gaps_m.__getitem__)
            text = f"{gaps_m[worst]:.3f} m at {(worst - old.stamps_ns[0]) * 1e-9:.1f} s"
            rms_m = math.sqrt(np.mean(np.square(list(gaps_m.values()))))
            rows.append(
                Difference("poses apart", "", f"{rms_m:.3f} m RMS; at most {text}", gaps_m[worst] > tolerance_m)
            )
            turn_rad = max(math.hypot(*log(between(pose, other))[:3]) for _, pose, other in pairs if other is not None)
            text = f"at most {math.degrees(turn_rad):.2f} degrees"
            rows.append(Difference("orientations apart", "", text, turn_rad * _LEVER_M > tolerance_m + 1e-7))
    return rows


def _states(run: Path) -> dict[str, str]:
    rows = csv.reader(read_text(run / "localization.csv", "run's table", 4096).splitlines()[1:])
    return {row[0]: row[1] for row in rows if len(row) > 1}
