"""The ground that no sensor sees, from above and with forwards up: for the terminal, and as a picture."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from trundle.arrays import Floats, Transform
from trundle.perception.returns import SECTORS, sector_of
from trundle.robot.footprint import Footprint, covers

_HALF_ROWS = 9
_ROWS_M = (0.1, 0.2, 0.25, 0.5, 1.0)
_BLIND, _UNWATCHED, _SEEN = "#e69f00", "#d1342f", "#e4f3ec"


def blind_zone_text(blind_m: Floats, body: Footprint) -> str:
    """A character is twice as tall as it is wide."""
    row_m = next((each for each in _ROWS_M if each * _HALF_ROWS >= _reach_m(blind_m, body)), _ROWS_M[-1])
    ahead_m, left_m = np.mgrid[_HALF_ROWS : -_HALF_ROWS - 1 : -1, 2 * _HALF_ROWS : -2 * _HALF_ROWS - 1 : -1] * row_m
    points = np.column_stack([ahead_m.ravel(), left_m.ravel() / 2])
    edge_m = blind_m[sector_of(points)]
    on_robot = covers(body, points, 0.0) | ~points.any(axis=1)
    marks = np.select([on_robot, np.isinf(edge_m), np.hypot(*points.T) < edge_m], ["#", "?", "x"], ".")
    key = ["Forwards is up.", f"A row is {row_m:g} m.", "", "#  the robot", "x  blind", "?  no sensor looks", ".  seen"]
    rows = ["".join(row) for row in marks.reshape(ahead_m.shape)]
    return "\n".join(f"  {row}   {note}".rstrip() for row, note in zip(rows, key + [""] * len(rows), strict=False))


def draw_blind_zone(path: Path, blind_m: Floats, body: Footprint, mounts: Mapping[str, Transform], title: str) -> None:
    """A PNG. `mounts` has each sensor's T_base_sensor."""
    from matplotlib.figure import Figure  # Only now, as it takes longer than the rest of `doctor`.

    from trundle.report.drawing import COLOURS, tidy

    figure, reach_m = Figure(figsize=(6.5, 7.2), layout="constrained"), _reach_m(blind_m, body)
    axes = figure.subplots()
    bearings = np.linspace(-math.pi, math.pi, SECTORS + 1).repeat(2)[1:-1]
    for label, colour, radii_m in (
        ("blind", _BLIND, np.where(np.isinf(blind_m), 0.0, blind_m).repeat(2)),
        ("no sensor looks", _UNWATCHED, np.where(np.isinf(blind_m), 2 * reach_m, 0.0).repeat(2)),
    ):
        if radii_m.any():
            axes.fill(
                radii_m * np.sin(bearings), radii_m * np.cos(bearings), color=colour, alpha=0.6, lw=0, label=label
            )
    axes.fill(*body.corners.T[::-1], facecolor="white", edgecolor=COLOURS["ink"], label="the robot")
    for number, (name, T_base_sensor) in enumerate(mounts.items()):
        x, y, z = T_base_sensor[:3, 3]
        style = {"marker": "os^Dv"[number % 5], "color": f"C{number % 10}", "markeredgecolor": COLOURS["ink"]}
        axes.plot(y, x, ls="", label=f"{name}, {z:.2f} m up".replace("$", r"\$"), **style)  # type: ignore[arg-type]
    axes.set(xlim=(reach_m, -reach_m), ylim=(-reach_m, reach_m), aspect="equal", facecolor=_SEEN)
    axes.set_xlabel("y, to the left (m)", fontsize=9)
    axes.set_ylabel("x, forwards (m)", fontsize=9)
    axes.set_title(title, fontsize=10)
    axes.grid(color=COLOURS["faint"], alpha=0.4, lw=0.5)
    tidy(axes)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    figure.savefig(path, format="png", dpi=120, bbox_inches="tight")


def _reach_m(blind_m: Floats, body: Footprint) -> float:
    """Enough for the robot and nearly all of the zone: at the edge of a sensor's view it may run on and on."""
    finite_m = blind_m[np.isfinite(blind_m)]
    return 1.1 * max(float(np.percentile(finite_m, 90)) if len(finite_m) else 0.0, 1.4 * body.radius_m)
