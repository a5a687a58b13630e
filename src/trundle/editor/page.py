"""The editor's controls, and what a click does with each tool."""

from collections.abc import Callable
from functools import partial
from threading import Lock, Thread
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.layouts import column, row
from bokeh.models import Button, CustomJS, Div, RadioButtonGroup, Spinner, TextInput

from trundle.arrays import Floats
from trundle.editor.draft import Draft
from trundle.editor.layers import WIDTH, Layers
from trundle.errors import InputError, NoRoute
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway, Network, Road, least_width_m
from trundle.maps.places import read_places
from trundle.maps.store import MapStore
from trundle.mission.route import RoutePlanner
from trundle.report.drawing import Backdrop
from trundle.settings import RobotSettings
from trundle.streets.checks import WayChecker

_CLICK_PX, _ROUTE_REACH_M, _TROUBLES_LISTED = 9, 5.0, 12
_USUAL_WIDTHS_M = {"Footway": 2.0, "Crossing": 3.0, "Road": 6.5}
_ONE_CHECK = Lock()
TOOLS = {
    "Look": "Drag to pan, and scroll to zoom. Click a way for its width, or a name under the map to show or hide it.",
    "Footway": "Click along it, then Finish. A click on another way joins the two.",
    "Crossing": "Click on the sidewalk at each end, then Finish.",
    "Road": "Click along its middle, then Finish.",
    "Keep out": "Click its corners, then Finish.",
    "Slow zone": "Set the speed, click its corners, then Finish.",
    "Stop": "Type a name. Click the place, then a point that the robot should face, or Finish for no heading.",
    "Move": "Click a corner or a stop, then its new place.",
    "Split": "Click a way or a road.",
    "Width": "Click a way or a road, to give it the width above.",
    "Delete": "Click what is to go.",
    "Route": "Click a start, then a goal.",
}


class Page:
    def __init__(
        self, document: Document, store: MapStore, robot: RobotSettings, checker: WayChecker, overview: Backdrop
    ) -> None:
        self._document, self._store, self._robot, self._checker = document, store, robot, checker
        self._draft, self._layers, self._clicks = Draft(store), Layers(store, overview), list[Floats]()
        self._tools = RadioButtonGroup(labels=list(TOOLS), active=0)
        self._width = Spinner(title="Width (m)", low=0.1, high=100, step=0.1, value=2.0, width=90)
        self._speed = Spinner(title="Zone (km/h)", low=0.5, high=15, step=0.5, value=2.5, width=90)
        self._name = TextInput(title="Stop's name", width=150)
        self._said, cursor, self._state = (
            Div(render_as_text=True, css_classes=[name], styles={"display": "block"})
            for name in ("said", "cursor", "state")
        )
        self._troubles, buttons = column(width=300), []
        for label, action in (("Finish", self._finish), ("Undo", self._undo), ("Save", self._save)):
            buttons.append(Button(label=label, button_type="primary" if label == "Save" else "default", align="end"))
            buttons[-1].on_event("button_click", partial(self._do, action))
        self._tools.on_change("active", lambda attr, old, new: self._do(self._take_tool))
        plot = self._layers.plot
        plot.on_event("tap", lambda event: self._do(partial(self._click, np.array([event.x, event.y]))))
        plot.on_event("rangesupdate", lambda e: self._layers.sharpen(np.array([e.x0, e.y0]), np.array([e.x1, e.y1])))
        plot.js_on_event("mousemove", _showing_the_place(cursor, store))
        controls = row(self._width, self._speed, self._name, *buttons, column(self._state, cursor))
        document.add_root(column(self._tools, controls, self._said, row(plot, self._troubles)))
        document.title = "Trundle's map editor"
        self._shown: object = None
        self._do(self._take_tool)

    @property
    def _tool(self) -> str:
        return list(TOOLS)[self._tools.active or 0]

    def _do(self, action: Callable[[], str | None], _: Any = None) -> None:
        try:
            said, is_refused = action() or TOOLS[self._tool], False
        except (InputError, NoRoute, OSError) as error:
            said, is_refused = str(error), True
        self._layers.points("clicks", np.array(self._clicks))
        if (network := self._draft.network) is not self._shown:
            self._shown = network
            self._layers.show(network)
            self._list(["Checking the ways..."])
            Thread(target=self._check, args=[network], daemon=True).start()
            self._layers.lines("route", [])
        self._state.text = "Saved" if self._draft.is_saved else "Not saved"
        self._said.update(text=said, styles={"color": "#d1342f" if is_refused else "inherit", "font-size": "15px"})

    def _check(self, network: Network) -> None:
        """In a thread, since the first time takes a minute for a square kilometre."""

        def show() -> None:
            if network is self._shown:
                self._layers.points("troubles", np.array([each.xy for each in troubles]))
                self._list([f"Places to look at: {len(troubles)}", *map(str, troubles[:_TROUBLES_LISTED])])

        with _ONE_CHECK:
            troubles = self._checker.troubles(network)
        self._document.add_next_tick_callback(show)

    def _list(self, lines: list[str]) -> None:
        self._troubles.children = [Div(text=line, render_as_text=True) for line in lines]

    def _take_tool(self) -> None:
        self._clicks = []
        self._width.value = _USUAL_WIDTHS_M.get(self._tool, self._width.value)

    def _speed_mps(self) -> float:
        if not isinstance(speed_kmh := self._speed.value, int | float) or not 0.1 <= speed_kmh <= 15:
            raise InputError("Give the zone a speed, of up to 15 km/h.")
        return round(speed_kmh / 3.6, 3)

    def _width_m(self) -> float:
        if not isinstance(width_m := self._width.value, int | float) or not 0 < width_m <= 100:
            raise InputError("Give a width, of up to 100 m.")
        return float(width_m)

    def _click(self, xy: Floats) -> str | None:
        draft, tool, view = self._draft, self._tool, self._layers.plot.x_range
        reach_m = _CLICK_PX * (view.end - view.start) / WIDTH
        if tool == "Look":
            thing = draft.thing_at(xy, reach_m)
            if isinstance(thing, Footway | Road):
                closed = f", closed by {thing.barred}" if isinstance(thing, Footway) and thing.barred else ""
                return f"A {getattr(thing, 'kind', 'road')}, {thing.width_m:.2f} m wide{closed}."
        elif tool == "Split":
            draft.split(xy, reach_m)
        elif tool == "Width":
            draft.set_width(draft.thing_at(xy, reach_m), self._width_m())
        elif tool == "Delete":
            draft.delete(draft.thing_at(xy, reach_m))
        elif tool == "Move" and not self._clicks:
            self._clicks = [draft.corner_at(xy, reach_m)]
        else:
            self._clicks.append(draft.snapped(xy, reach_m) if tool in ("Footway", "Crossing", "Move") else xy.round(3))
            if len(self._clicks) >= 2 and tool in ("Stop", "Move", "Route"):
                return self._finish()
        return None

    def _finish(self) -> str | None:
        draft, tool, points, self._clicks = self._draft, self._tool, np.array(self._clicks).reshape(-1, 2), []
        if tool in ("Footway", "Crossing"):
            draft.add_way(points, CROSSING if tool == "Crossing" else "footway", self._width_m())
        elif tool == "Road":
            draft.add_road(points, self._width_m())
        elif tool in ("Keep out", "Slow zone"):
            draft.add_zone(points, self._speed_mps() if tool == "Slow zone" else None)
        elif tool == "Stop" and len(points):
            draft.add_stop(
                self._name.value_input or self._name.value, points[0], points[1] if len(points) > 1 else None
            )
        elif tool == "Move" and len(points) == 2:
            draft.move(*points)
        elif tool == "Route" and len(points) == 2:
            return self._route(*points)
        return None

    def _route(self, start: Floats, goal: Floats) -> str:
        self._layers.lines("route", [])
        planner = RoutePlanner(self._draft.network, read_places(self._store), least_width_m(self._robot))
        missions = planner.plan(start, goal, _ROUTE_REACH_M)
        self._layers.lines("route", [each.points for each in missions])
        length_m, crossings = (
            sum(Polyline(each.points).length_m for each in missions),
            sum(e.kind == CROSSING for e in missions),
        )
        return f"The route is {length_m:.0f} m long. Crossings: {crossings}."

    def _undo(self) -> None:
        self._clicks.pop() if self._clicks else self._draft.undo()

    def _save(self) -> str:
        if self._clicks:
            raise InputError("Finish what you are drawing first, or Undo it.")
        self._draft.save()
        return f"Wrote the footways of {self._store.folder}."


def _showing_the_place(cursor: Div, store: MapStore) -> CustomJS:
    """In the browser, so that it keeps up. Over one map, degrees are as good as linear in metres."""
    middle, degrees = np.mean(store.bounds_m(), axis=0), None
    if (origin := store.geodetic_origin) is not None:
        there = origin.to_geodetic(middle + np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]))
        degrees = np.vstack([there[0], there[1:] - there[0]]).T.tolist()
    code = """
    const {x, y} = cb_obj;
    const geo = degrees?.map(([at, dx, dy]) => (at + dx * (x - middle[0]) + dy * (y - middle[1])).toFixed(6));
    cursor.setv({text: `${x.toFixed(2)},${y.toFixed(2)}` + (geo ? `   geo:${geo}` : "")}, {sync: false});
    """
    return CustomJS(args={"cursor": cursor, "middle": middle.tolist(), "degrees": degrees}, code=code)
