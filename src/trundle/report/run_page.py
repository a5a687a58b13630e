"""report.html."""

from pathlib import Path
from typing import Any

import numpy as np
from bokeh.embed import json_item
from bokeh.layouts import column
from bokeh.models import ColumnDataSource, Div, Range1d, Span, WheelZoomTool
from bokeh.plotting import figure
from bokeh.resources import Resources

from trundle.arrays import Floats
from trundle.maps.store import MapStore
from trundle.report.drawing import COLOURS, Backdrop, render
from trundle.report.log import PLANNERS, STATES, RunLog, Scenery
from trundle.report.moments import packed
from trundle.report.overlays import OVERLAY_COLOURS
from trundle.report.plots import legend_below, map_plot, source_of

BUDGET_MS = 100.0
_MARGIN_M = 18.0
_EVENTS_SHOWN = 1000
_WIDTH, _BACKDROP_PIXELS, _MOST_POINTS = 1040, 3000, 6000
_PLANNER_NAMES = {"dwa": "DWA", "astar": "A*", "informed": "Informed RRT*"}
_PLAYED = ("time_s", "x", "y", "yaw_rad", "speed_mps", "yaw_rate_radps", "planner", "state", "phase", "reason")


def write_run_page(
    path: Path,
    title: str,
    summary: dict[str, Any],
    log: RunLog,
    errors_m: Floats | None,
    store: MapStore,
    scenery: Scenery,
    footprint: Floats,
) -> None:
    every = [*log.events, *log.stops()]
    events = sorted(every, key=lambda event: (not event.alarming, event.kind == "planner"))[:_EVENTS_SHOWN]
    play = log.moments.for_page() | {
        "columns": {name: packed(log[name].astype("<f8").tobytes()) for name in _PLAYED},
        "words": list(log.words),
        "states": STATES,
        "planners": [_PLANNER_NAMES[name] for name in PLANNERS],
        "footprint": footprint.tolist(),
    }
    page = render(
        "run.html",
        title=title,
        summary=summary,
        bokeh=Resources("inline", components=["bokeh", "bokeh-widgets"]).render_js(),
        plots={"map": json_item(_map(log, store, scenery)), "timeline": json_item(_timeline(log, errors_m))},
        play=play,
        overlays=log.overlays.pictures(),
        overlay_colours=OVERLAY_COLOURS,
        events=sorted(events, key=lambda event: event.time_s),
        hidden_events=len(every) - len(events),
        budget_ms=BUDGET_MS,
    )
    path.write_text(page, encoding="utf-8")


def _map(log: RunLog, store: MapStore, scenery: Scenery) -> Any:
    track, states = log.places(), log["state"]
    shown = np.vstack([track[np.isfinite(track[:, 0])], log.route])
    low, high = (shown.min(axis=0) - _MARGIN_M, shown.max(axis=0) + _MARGIN_M) if len(shown) else store.bounds_m()
    backdrop = Backdrop.of(store, low - 2 * _MARGIN_M, high + 2 * _MARGIN_M, _BACKDROP_PIXELS)
    plot = map_plot([source_of(backdrop)], low, high, _WIDTH, 520)
    plot.line(*log.route.T, color=COLOURS["dwa"], line_width=8, alpha=0.15, legend_label="route")
    areas = [(f"level {kind}", OVERLAY_COLOURS[kind.removesuffix("way")], outline) for kind, outline in scenery.patches]
    for label, colour, outline in (*areas, *(("unmapped obstacle", "#b5651d", each) for each in scenery.obstacles)):
        plot.patch(*outline.T, color=colour, alpha=0.4, line_width=0, legend_label=label)
    for index, state in enumerate(STATES[:2]):
        own = np.where((states == index)[:, None], track, np.nan)[:: len(track) // _MOST_POINTS + 1]
        plot.line(*own.T, color=COLOURS[state], line_width=2, legend_label=state)
    for label, marker, size, colour, places in (
        ("stop", "circle", 8, "degraded", [each.xy for each in log.stops()]),
        ("lost, or incident", "x", 11, "lost", [each.xy for each in log.events if each.alarming]),
        ("goal", "star", 14, "ink", [scenery.goal]),
    ):
        if len(xy := np.array([place for place in places if place is not None])):
            plot.scatter(*xy.T, marker=marker, size=size, color=COLOURS[colour], line_width=2, legend_label=label)
    for name, label, draw, style in (
        ("unknown", "edge of known ground", plot.scatter, {"size": 2, "color": COLOURS["degraded"]}),
        ("obstacles", "obstacles and drops", plot.scatter, {"size": 3, "color": COLOURS["ink"], "marker": "square"}),
        ("path", "path", plot.line, {"line_width": 2, "color": COLOURS["dwa"]}),
        ("tracks", "tracks", plot.line, {"line_width": 2, "color": COLOURS["astar"]}),
        ("forecasts", "their next 3 s", plot.line, {"line_width": 1.5, "color": COLOURS["informed"]}),
        ("robot", "robot", plot.patch, {"color": COLOURS["lost"], "fill_alpha": 0.5, "line_width": 3}),
    ):
        draw("x", "y", source=ColumnDataSource(data={"x": [], "y": []}, name=name), legend_label=label, **style)
    legend_below(plot)
    return plot


def _timeline(log: RunLog, errors_m: Floats | None) -> Any:
    times_s, x_range = log["time_s"], Range1d(start=0, end=max(log.now_s, 0.1), bounds="auto")
    cursor, rows = Span(location=0, dimension="height", line_color=COLOURS["lost"], name="cursor"), list[Any]()

    def row(title: str, height: int, keys: dict[str, str], **options: Any) -> Any:
        key = " ".join(f'<span style="color: {COLOURS[name]}">&#9632;</span> {label}' for name, label in keys.items())
        zoom = WheelZoomTool(dimensions="width", modifiers="ctrl")
        sizes = {"frame_width": _WIDTH, "frame_height": height, "min_border_left": 45, "toolbar_location": None}
        plot: Any = figure(x_range=x_range, tools=["xpan", zoom], active_scroll=zoom, **sizes, **options)
        plot.add_layout(cursor)
        plot.xaxis.visible, plot.yaxis.visible, plot.tags = False, height > 30, ["time"]
        rows.extend([Div(text=f"<b>{title}</b> &nbsp; {key}", margin=(6, 0, 0, 45)), plot])
        return plot

    def bands(title: str, values: Floats, labels: dict[str, str]) -> None:
        starts, plot = np.flatnonzero(np.diff(values, prepend=np.nan) != 0), row(title, 16, labels, y_range=(0, 1))
        edges_s = np.append(times_s[starts], times_s[-1:] + 0.1)
        for index, name in enumerate(labels):
            own = values[starts] == index
            plot.quad(left=edges_s[:-1][own], right=edges_s[1:][own], bottom=0, top=1, color=COLOURS[name])

    def line(plot: Any, values: Floats, colour: str) -> None:
        """Each point of a long run is the highest of those that it stands for."""
        firsts = np.arange(0, len(values), len(values) // _MOST_POINTS + 1)
        highest = np.fmax.reduceat(np.where(np.isfinite(values), values, np.nan), firsts)
        plot.line(times_s[firsts].astype("f4"), highest.astype("f4"), color=COLOURS[colour])

    if (log["planner"] >= 0).any():
        line(row("Commanded speed (m/s)", 90, {}), log["speed_mps"], "ink")
        bands("Planner", log["planner"], _PLANNER_NAMES)
    bands("Localization", log["state"], {state: state for state in STATES})
    keys = {"tracking": "99 % bound"} | ({} if errors_m is None else {"ink": "against the reference"})
    line(plot := row("Horizontal error (m)", 90, keys), log["bound_m"], "tracking")
    if errors_m is not None:
        line(plot, errors_m, "ink")
    plot = row("Time a scan (ms)", 90, {"ink": "cycle", "tracking": "localization"})
    for stage, colour in (("cycle", "ink"), ("localization", "tracking")):
        line(plot, np.array(log.timing_ms[stage]), colour)
    plot.xaxis.update(visible=True, axis_label="seconds since the first scan")
    return column(rows)
