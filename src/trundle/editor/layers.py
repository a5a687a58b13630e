"""The editor's map: what is drawn on it, and how."""

import math
from typing import Any

import numpy as np
import shapely
from bokeh.models import ColumnDataSource

from trundle.arrays import Floats
from trundle.maps.footways import CROSSING, Network
from trundle.maps.places import FAIR_ERROR_M, POOR_ERROR_M, WEAK_SUPPORT, read_places
from trundle.maps.store import MapStore
from trundle.report.drawing import COLOURS, Backdrop
from trundle.report.plots import legend_below, map_plot, source_of

WIDTH, _HEIGHT = 960, 620
_OVERVIEW_PIXELS, _DETAIL_WITHIN_M = 2000, 300.0
_ARROW_M, _CORNERS_WITHIN_M = 1.5, 200.0
_LINES = {"road": "faint", "footway": "dwa", "crossing": "astar", "closed way": "ink"}


class Layers:
    def __init__(self, store: MapStore, overview: Backdrop) -> None:
        self._store, self._overview, self._sources = store, overview, dict[str, ColumnDataSource]()
        self._detail = ColumnDataSource(data={name: [] for name in ("url", "x", "y", "w", "h")})
        plot = self.plot = map_plot([source_of(overview), self._detail], *store.bounds_m(), WIDTH, _HEIGHT)
        self._places(plot)
        for name, colour in _LINES.items():
            plot.patches(
                source=self._source(f"{name} width", "xs", "ys"),
                color=COLOURS[colour],
                alpha=0.2,
                line_width=0,
                legend_label="widths",
            )
            plot.multi_line(
                source=self._source(name, "xs", "ys"), color=COLOURS[colour], line_width=2, legend_label=name
            )
        for name, colour in (("keep_out", "lost"), ("slow", "degraded")):
            label = f"{name.replace('_', '-')} zone"
            plot.patches(
                source=self._source(name, "xs", "ys"), color=COLOURS[colour], fill_alpha=0.25, legend_label=label
            )
        plot.multi_line(
            source=self._source("route", "xs", "ys"), color=COLOURS["tracking"], line_width=5, legend_label="route"
        )
        self._corners = plot.scatter(source=self._source("corners", "x", "y"), size=4, color=COLOURS["ink"])
        self._corners.visible = bool(np.ptp(store.bounds_m(), axis=0).max() < _CORNERS_WITHIN_M)
        plot.multi_line(source=self._source("headings", "xs", "ys"), color=COLOURS["ink"], line_width=2)
        plot.scatter(
            source=(stops := self._source("stops", "x", "y", "text")), size=13, marker="star", color=COLOURS["ink"]
        )
        plot.text(source=stops, x_offset=8, y_offset=-6, text_font_size="12px")
        plot.scatter(
            source=self._source("troubles", "x", "y"),
            size=18,
            fill_alpha=0,
            line_width=3,
            color=COLOURS["lost"],
            legend_label="trouble",
        )
        plot.line(source=(clicks := self._source("clicks", "x", "y")), color=COLOURS["informed"], line_width=2)
        plot.scatter(source=clicks, color=COLOURS["informed"], size=8)
        legend_below(plot)

    @staticmethod
    def overview_of(store: MapStore) -> Backdrop:
        return Backdrop.of(store, *store.bounds_m(), _OVERVIEW_PIXELS)

    def sharpen(self, low: Floats, high: Floats) -> None:
        """A large map's overview is coarse, so what is in view is drawn again once it is near."""
        self._corners.visible = bool((high - low).max() < _CORNERS_WITHIN_M)
        if self._overview.pixel_m > 0.3 and (high - low).max() < _DETAIL_WITHIN_M:
            self._detail.data = Backdrop.of(self._store, np.floor(low), np.ceil(high), _OVERVIEW_PIXELS).as_columns()

    def show(self, network: Network) -> None:
        lines: dict[str, list[Any]] = {name: [] for name in _LINES} | {"road": list(network.roads)}
        for way in network.ways:
            lines["closed way" if way.barred else CROSSING if way.kind == CROSSING else "footway"].append(way)
        for name, own in lines.items():
            self.lines(name, [each.points for each in own])
            areas = (shapely.LineString(each.points).buffer(each.width_m / 2, quad_segs=2) for each in own)
            self.lines(f"{name} width", [_ring(area) for area in areas])
        for kind in ("keep_out", "slow"):
            self.lines(kind, [_ring(zone.area) for zone in network.zones if zone.kind == kind])
        self.points("corners", np.vstack([np.empty((0, 2)), *(each.points for own in lines.values() for each in own)]))
        stops = network.stops
        self._sources["stops"].data = {
            "x": [s.x for s in stops],
            "y": [s.y for s in stops],
            "text": [s.name for s in stops],
        }
        headed = [(np.array([s.x, s.y]), math.radians(s.yaw_deg)) for s in stops if s.yaw_deg is not None]
        self.lines("headings", [xy + np.outer([0, _ARROW_M], [math.cos(yaw), math.sin(yaw)]) for xy, yaw in headed])

    def lines(self, name: str, lines: list[Floats]) -> None:
        self._sources[name].data = {
            "xs": [each[:, 0].tolist() for each in lines],
            "ys": [each[:, 1].tolist() for each in lines],
        }

    def points(self, name: str, points: Floats) -> None:
        self._sources[name].data = dict(zip("xy", points.reshape(-1, 2).T.tolist(), strict=True))

    def _source(self, name: str, *columns: str) -> ColumnDataSource:
        self._sources[name] = ColumnDataSource(data={column: [] for column in columns}, name=name)
        return self._sources[name]

    def _places(self, plot: Any) -> None:
        """Green is good, amber fair and red poor. They are hidden until their names are clicked."""
        places, colours = (
            read_places(self._store),
            np.array([COLOURS[name] for name in ("tracking", "degraded", "lost")]),
        )
        for label, values, limits in (
            ("localizability", -places.support, (-2 * WEAK_SUPPORT, -WEAK_SUPPORT)),
            ("quality", places.error_m, (FAIR_ERROR_M, POOR_ERROR_M)),
        ):
            known = np.isfinite(values)
            shades = colours[np.digitize(values[known], limits)].tolist()
            plot.scatter(
                *places.positions_m[known, :2].T, color=shades, size=7, line_width=0, legend_label=label, visible=False
            )


def _ring(area: shapely.Geometry) -> Floats:
    """With any holes reached by a slit, which does not show."""
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(area))]
    return np.vstack([part for ring in rings for part in (ring, rings[0][:1])]).round(2)
