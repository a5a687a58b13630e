"""Commands about footways and routes."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from trundle.cli.console import Config, MapOption, say
from trundle.errors import InputError

_REACH_M, _TROUBLES_SAID = 50.0, 10


def footways(
    map_folder: MapOption,
    sources: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Street maps, drawn ways and zones.")
    ] = None,
    teach: Annotated[
        bool, typer.Option("--teach", help="Take the ways from the survey drive; files give roads and zones.")
    ] = False,
    no_roads: Annotated[bool, typer.Option("--no-roads", help="With --teach: the survey crosses no road.")] = False,
    add: Annotated[bool, typer.Option("--add", help="Keep what the map has, and add the files' content.")] = False,
    no_align: Annotated[bool, typer.Option("--no-align", help="Do not move the ways onto the survey drive.")] = False,
    config: Config = None,
) -> None:
    """Give a map its route graph and zones, in place of any that it has. Its stops are kept."""
    from dataclasses import replace

    from trundle.maps.footways import FOOTWAYS, read_network, write_network
    from trundle.maps.relief import Relief
    from trundle.maps.store import MapStore
    from trundle.settings import load_settings
    from trundle.streets.checks import WayChecker
    from trundle.streets.crossing_list import findings
    from trundle.streets.crossings import crossing_lines
    from trundle.streets.sources import network_for

    if add and (teach or not sources):
        raise InputError("--add takes files, and does not go with --teach.")
    store, robot, own = MapStore(map_folder), load_settings(config).robot, map_folder / FOOTWAYS
    imported = network_for(store, [own] * (add and own.exists()) + (sources or []), robot, teach, not no_align)
    crossings = crossing_lines(imported.network.ways)
    if teach and not crossings and not no_roads:
        raise InputError(
            "A survey does not show where it crossed a road, and the robot would cross there without looking. "
            "Also give a street map, or GeoJSON polygons of kind 'road'; or give --no-roads if it crossed none."
        )
    try:
        stops = {stop.name.casefold(): stop for stop in (*read_network(map_folder).stops, *imported.network.stops)}
    except InputError:  # This command is the cure for a damaged file.
        stops = {stop.name: stop for stop in imported.network.stops}
    write_network(map_folder, replace(imported.network, stops=[*stops.values()]))
    say(findings(imported.network, imported.left_out))
    for trouble in (troubles := WayChecker(Relief(store), robot).troubles(imported.network))[:_TROUBLES_SAID]:
        say(f"{trouble}.")
    if len(troubles) > _TROUBLES_SAID:
        say(f"There are {len(troubles) - _TROUBLES_SAID} more such places.")
    if imported.moved_m:
        say(f"The ways were moved by {imported.moved_m:.1f} m to lie on the survey drive.")
    say(f"Look them over: trundle map edit {map_folder}")
    if crossings:
        say(f"See or set what each crossing now needs: trundle map crossings {map_folder}")


class _Needs(str, Enum):
    OPERATOR = "operator"
    SIGNAL = "signal"
    GAP = "gap"


def crossings(
    map_folder: Annotated[Path, typer.Argument(metavar="MAP")],
    numbers: Annotated[list[int] | None, typer.Argument(metavar="[NUMBER]...", help="Those to set.")] = None,
    needs: Annotated[_Needs | None, typer.Option(help="What is to let the robot cross there.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Set every crossing.")] = False,
    config: Config = None,
) -> None:
    """List a map's crossings, or set whether they need an operator, a signal or only a gap."""
    from trundle.maps.footways import read_network, write_network
    from trundle.maps.store import MapStore
    from trundle.mission.permission import what_it_needs
    from trundle.settings import load_settings
    from trundle.streets.crossing_list import sites_of, with_needs
    from trundle.streets.crossings import crossing_lines

    if bool(numbers) + every != bool(needs):
        raise InputError("To set crossings, give --needs with either their numbers or --all.")
    network, waits = read_network(MapStore(map_folder).folder), load_settings(config).planning.wait_for_permission
    if needs:
        network = with_needs(network, numbers or range(1, len(crossing_lines(network.ways)) + 1), needs.value)
        write_network(map_folder, network)
    for number, site in enumerate(sites := sites_of(network), 1):
        x, y = site.line.at(site.line.length_m / 2)
        road = "no road or kerb is known" if site.is_guessed else f"{site.width_m:.1f} m wide, lanes: {site.lanes}"
        has = {"one way": site.flow, "side road": site.mouths_m, "signal": site.signal, "rails": site.rails}
        facts = ", ".join([road, *(name for name, fact in has.items() if fact)])
        say(f"{number:3}  needs {what_it_needs(site, waits):8}  at {x:.1f},{y:.1f}: {facts}")
    if not sites:
        say("The map has no crossings.")


def route(
    source: Annotated[Path, typer.Argument(metavar="OSM_OR_MAP", help="A street map, or a map folder.")],
    start: Annotated[str, typer.Option("--from", metavar="PLACE", help="LAT,LON; on a map also 12m,3m or a stop.")],
    goal: Annotated[str, typer.Option("--to", metavar="PLACE")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.geojson", help="One LineString per mission.")],
    config: Config = None,
) -> None:
    """Plan a route over sidewalks and crossings."""
    import numpy as np

    from trundle.files.atomic import replacing_file
    from trundle.geometry.geodesy import GeodeticOrigin
    from trundle.geometry.plane import Polyline
    from trundle.maps.footways import CROSSING, least_width_m, read_network
    from trundle.maps.places import read_places
    from trundle.maps.stops import degrees_in, is_plain_numbers, place_in
    from trundle.maps.store import MapStore
    from trundle.mission.route import RoutePlanner
    from trundle.settings import load_settings
    from trundle.streets.sources import read_streets
    from trundle.streets.ways import network_of

    given = {option: "geo:" * is_plain_numbers(text) + text for option, text in (("--from", start), ("--to", goal))}
    robot = load_settings(config).robot
    if source.is_dir():
        store = MapStore(source)
        origin = store.needed_origin()
        if not (network := read_network(source)).ways:
            raise InputError(f"The map {source} has no footways. Add them with `trundle map footways`.")
        ends = np.array(
            [(stop.x, stop.y) for stop in (place_in(store, text, option) for option, text in given.items())]
        )
        planner = RoutePlanner(network, read_places(store), least_width_m(robot))
    else:
        degrees = [found[:2] for option, text in given.items() if (found := degrees_in(text, option))]
        if len(degrees) < 2:
            raise InputError("On a street map, --from and --to should each be 2 numbers: LAT,LON.")
        origin = GeodeticOrigin(latitude_deg=degrees[0][0], longitude_deg=degrees[0][1])
        ends = origin.to_map(np.array(degrees))
        planner = RoutePlanner(network_of(read_streets(source, origin), robot))
    missions = planner.plan(ends[0], ends[1], _REACH_M)
    lengths_m = [round(Polyline(mission.points).length_m, 1) for mission in missions]
    features = [
        {
            "type": "Feature",
            "properties": {"kind": mission.kind, "osm_ways": mission.osm_ways, "length_m": length_m},
            "geometry": {
                "type": "LineString",
                "coordinates": origin.to_geodetic(mission.points)[:, ::-1].round(7).tolist(),
            },
        }
        for mission, length_m in zip(missions, lengths_m, strict=True)
    ]
    with replacing_file(output, [source]) as path:
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
    crossings = sum(mission.kind == CROSSING for mission in missions)
    say(f"{sum(lengths_m):.0f} m in {len(missions)} missions, {crossings} of them crossings: {output}")
