"""A map described in words, and drawn."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection

from trundle.errors import InputError
from trundle.files.atomic import replacing_file
from trundle.geometry.plane import Polyline
from trundle.maps.footways import CROSSING, Footway, read_network
from trundle.maps.manifest import FORMAT_VERSION
from trundle.maps.places import FAIR_ERROR_M, POOR_ERROR_M, WEAK_SUPPORT, read_places
from trundle.maps.store import MapStore
from trundle.maps.tile import TILE_M
from trundle.report.drawing import COLOURS, as_image, legend, map_figure, render
from trundle.streets.crossings import crossing_lines

_GRADES = (
    ("well localizable", "tracking", 2 * WEAK_SUPPORT, np.inf),
    ("fair", "degraded", WEAK_SUPPORT, 2 * WEAK_SUPPORT),
    ("weak in some direction", "lost", 0.0, WEAK_SUPPORT),
)


def map_facts(store: MapStore) -> dict[str, str]:
    (low, high), origin, network = store.bounds_m(), store.geodetic_origin, read_network(store.folder)
    footways = [way for way in network.ways if not way.barred]
    size_mb = sum(path.stat().st_size for path in store.folder.rglob("*") if path.is_file()) / 1e6
    facts = {
        "Format": f"version {FORMAT_VERSION}",
        "Tiles": f"{len(store.tile_checksums):,} of {TILE_M:.0f} m, {store.point_count:,} points, {size_mb:.1f} MB",
        "Extent": f"x {low[0]:.0f} to {high[0]:.0f} m, y {low[1]:.0f} to {high[1]:.0f} m",
        "Geodetic origin": "none, so GNSS cannot be used with this map",
        "Footways": "none",
    }
    if origin is not None:
        anchor = ", ".join(f"{value:.10g}" for value in origin.anchor_m)
        facts["Geodetic origin"] = (
            f"{origin.latitude_deg:.8f}, {origin.longitude_deg:.8f}, {origin.altitude_m:.2f} m at ({anchor})"
        )
        facts["Heading"] = f"x is {origin.heading_deg:.2f} degrees counter-clockwise from east"
        if origin.heading_sigma_deg:
            facts["Fit to GNSS"] = (
                f"median miss {origin.fit_error_m:.2f} m, heading good to {origin.heading_sigma_deg:.1f} degrees"
            )
    if len(support := (places := read_places(store)).support):
        facts["Localizability"] = (
            f"{np.sum(support < WEAK_SUPPORT):,} of {len(support):,} places are weak in some direction"
        )
    facts["Quality"] = "not measured"
    if len(errors_m := places.error_m[np.isfinite(places.error_m)]):
        poor = int(np.sum(errors_m > POOR_ERROR_M))
        facts["Quality"] = (
            f"passes and scans agree within {np.median(errors_m):.2f} m at the median, {errors_m.max():.2f} m at worst"
        )
        facts["Quality"] += f". At {poor:,} places poses will be degraded; if you gave --poses, add --refine" * bool(
            poor
        )
    if footways:
        length_m = sum(Polyline(way.points).length_m for way in footways)
        crossings = len(crossing_lines(footways))
        facts["Footways"] = f"{len(footways)} ways, {length_m:.0f} m, {crossings} crossings, {len(network.zones)} zones"
    return facts


def write_map_picture(store: MapStore, output: Path) -> None:
    """A page, or the bare picture."""
    if output.suffix.lower() not in (".html", ".png"):
        raise InputError(f"Cannot draw a map as '{output.name}'. End the name in .html or .png.")
    figure, axes = map_figure(store, *store.bounds_m())
    places = read_places(store)
    for label, colour, from_support, to_support in _GRADES:
        if (chosen := (places.support >= from_support) & (places.support < to_support)).any():
            axes.plot(
                *places.positions_m[chosen, :2].T,
                "o",
                color=COLOURS[colour],
                markersize=3.5,
                markeredgewidth=0,
                label=label,
            )
    for from_m, to_m, colour in ((FAIR_ERROR_M, POOR_ERROR_M, "degraded"), (POOR_ERROR_M, np.inf, "lost")):
        if (chosen := (places.error_m > from_m) & (places.error_m <= to_m)).any():
            label = f"map off by {from_m} to {places.error_m[chosen].max():.2f} m"
            axes.plot(
                *places.positions_m[chosen, :2].T,
                "o",
                color=COLOURS[colour],
                alpha=0.25,
                markersize=13,
                markeredgewidth=0,
                label=label,
                zorder=1.5,
            )
    network = read_network(store.folder)
    for label, colour in (("footway", "dwa"), ("crossing", "astar"), ("closed way", "faint")):
        if lines := [way.points for way in network.ways if _label(way) == label]:
            axes.add_collection(
                LineCollection(lines, color=COLOURS[colour], linewidth=1.1, label=label, zorder=3), autolim=False
            )
    for label, colour, lines in (
        ("road", "faint", [road.points for road in network.roads if not road.rails]),
        ("rails", "lost", [road.points for road in network.roads if road.rails]),
        ("kerb", "informed", network.kerbs),
    ):
        if lines:
            drawn = LineCollection(lines, color=COLOURS[colour], linewidth=1.0, linestyle="--", label=label, zorder=3)
            axes.add_collection(drawn, autolim=False)
    for number, line in enumerate(crossing_lines(network.ways), 1):
        middle = line.centroid.x, line.centroid.y
        axes.annotate(str(number), middle, (2, 2), textcoords="offset points", color=COLOURS["astar"])
    for kind, colour in (("keep_out", "lost"), ("slow", "degraded")):
        for index, zone in enumerate(zone for zone in network.zones if zone.kind == kind):
            axes.fill(
                *zone.area.exterior.xy, color=COLOURS[colour], alpha=0.25, label=None if index else f"{kind} zone"
            )
    legend(axes)
    with replacing_file(output) as path:
        if output.suffix.lower() == ".png":
            figure.savefig(path, dpi=150)
        else:
            page = render(
                "map.html", title=f"Map {store.folder.resolve().name}", picture=as_image(figure), facts=map_facts(store)
            )
            path.write_text(page, encoding="utf-8")


def _label(way: Footway) -> str:
    return "closed way" if way.barred else "crossing" if way.kind == CROSSING else "footway"
