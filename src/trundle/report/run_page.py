"""report.html."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from trundle.arrays import Floats
from trundle.maps.store import MapStore
from trundle.report.drawing import COLOURS, WIDTH_IN, as_image, legend, map_figure, render, tidy
from trundle.report.log import PLANNERS, STATES, RunLog, Scenery
from trundle.report.overlays import OVERLAY_COLOURS

BUDGET_MS = 100.0
_MARGIN_M = 18.0
_EVENTS_SHOWN = 400
_PLANNER_NAMES = {"dwa": "DWA", "astar": "A*", "informed": "Informed RRT*"}


def write_run_page(
    path: Path,
    title: str,
    summary: dict[str, Any],
    log: RunLog,
    errors_m: Floats | None,
    store: MapStore,
    scenery: Scenery,
) -> None:
    events = sorted(
        sorted(log.events, key=lambda event: not event.alarming)[:_EVENTS_SHOWN], key=lambda event: event.time_s
    )
    page = render(
        "run.html",
        title=title,
        summary=summary,
        track=as_image(track_figure(log, store, scenery)),
        timeline=as_image(_timeline_figure(log, errors_m)),
        overlays=log.overlays.pictures(),
        overlay_colours=OVERLAY_COLOURS,
        events=events,
        hidden_events=len(log.events) - len(events),
        budget_ms=BUDGET_MS,
    )
    path.write_text(page, encoding="utf-8")


def track_figure(log: RunLog, store: MapStore, scenery: Scenery) -> Figure:
    track, states = np.column_stack([log["x"], log["y"]]), log["state"].astype(int)
    located = np.isfinite(track[:, 0])
    shown = np.vstack([track[located], log.route])
    corners = (shown.min(axis=0) - _MARGIN_M, shown.max(axis=0) + _MARGIN_M) if len(shown) else store.bounds_m()
    figure, axes = map_figure(store, *corners)
    if len(log.route):
        axes.plot(*log.route.T, color=COLOURS["dwa"], linewidth=7, alpha=0.15, solid_capstyle="round", label="route")
    for kind, colour in (("lawn", OVERLAY_COLOURS["lawn"]), ("roadway", OVERLAY_COLOURS["road"])):
        for index, outline in enumerate(outline for name, outline in scenery.patches if name == kind):
            axes.fill(*outline.T, color=colour, alpha=0.35, linewidth=0, label=None if index else f"level {kind}")
    for index, outline in enumerate(scenery.obstacles):
        axes.fill(*outline.T, color="#b5651d", zorder=4, label=None if index else "unmapped obstacle")
    segments = np.stack([track[:-1], track[1:]], axis=1)
    for index, state in enumerate(STATES[:2]):
        if len(drawn := segments[located[:-1] & located[1:] & (states[1:] == index)]):
            axes.add_collection(
                LineCollection(list(drawn), color=COLOURS[state], linewidth=2, capstyle="round", label=state)
            )
    marks = {
        "planner switch": (
            "o",
            3,
            COLOURS["astar"],
            [e.xy for e in log.events if e.kind == "planner" and not e.alarming],
        ),
        "lost, or incident": ("X", 8, COLOURS["lost"], [e.xy for e in log.events if e.alarming]),
        "start": ("o", 7, COLOURS["ink"], list(track[located][:1])),
        "goal": ("*", 13, COLOURS["ink"], [scenery.goal]),
    }
    for label, (marker, size, colour, places) in marks.items():
        if len(xy := np.array([place for place in places if place is not None])):
            axes.plot(*xy.T, marker, markersize=size, color=colour, markeredgewidth=0, label=label, zorder=5)
    legend(axes)
    return figure


def _timeline_figure(log: RunLog, errors_m: Floats | None) -> Figure:
    times_s, driving = log["time_s"], bool((log["planner"] >= 0).any())
    heights = [0.25, 1.2, *([0.25, 0.9] if driving else []), 1.0]
    figure = Figure(figsize=(WIDTH_IN, 1.45 * sum(heights) + 0.9), layout="constrained")
    rows = list(figure.subplots(len(heights), sharex=True, height_ratios=heights))
    _bands(rows[0], "Localization state", times_s, log["state"], {state: state for state in STATES})
    rows[1].set_title("Horizontal error (m)", loc="left", fontsize=10)
    bounds_m = np.where(np.isfinite(log["bound_m"]), log["bound_m"], np.nan)
    rows[1].fill_between(times_s, 0, bounds_m, color=COLOURS["tracking"], alpha=0.18, linewidth=0, label="99 % bound")
    if errors_m is not None:
        rows[1].plot(times_s, errors_m, color=COLOURS["ink"], linewidth=0.7, label="error against the reference")
    rows[1].set_ylim(bottom=0)
    if driving:
        _bands(rows[2], "Planner in use", times_s, log["planner"], {name: _PLANNER_NAMES[name] for name in PLANNERS})
        rows[3].set_title("Commanded speed (m/s)", loc="left", fontsize=10)
        rows[3].plot(times_s, log["speed_mps"], color=COLOURS["ink"], linewidth=0.8)
    rows[-1].set_title("Time a scan (ms)", loc="left", fontsize=10)
    for stage, colour in (("cycle", "ink"), ("localization", "tracking")):
        rows[-1].plot(times_s, np.array(log.timing_ms[stage]), color=COLOURS[colour], linewidth=0.6, label=stage)
    rows[-1].axhline(BUDGET_MS, color=COLOURS["lost"], linestyle="--", linewidth=1, label="budget")
    rows[-1].set_yscale("log")
    rows[-1].yaxis.set_major_formatter("{x:g}")
    rows[-1].set_xlabel("seconds since the first scan", fontsize=8)
    rows[-1].set_xlim(0, max(log.now_s, 0.1))
    for axes in rows:
        tidy(axes)
        legend(axes)
    return figure


def _bands(axes: Axes, title: str, times_s: Floats, values: Floats, labels: dict[str, str]) -> None:
    axes.set_title(title, loc="left", fontsize=10)
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    edges_s = np.append(times_s[starts], times_s[-1:] + 0.1)
    for index, (name, label) in enumerate(labels.items()):
        spans = [(edges_s[k], edges_s[k + 1] - edges_s[k]) for k in np.flatnonzero(values[starts] == index)]
        axes.broken_barh(
            spans, (0, 1), facecolor=COLOURS[name], edgecolor=COLOURS[name], linewidth=0.4 * index, label=label
        )
    axes.set(yticks=[], ylim=(0, 1))
