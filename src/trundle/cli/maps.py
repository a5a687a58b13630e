"""`trundle map ...`."""

from pathlib import Path
from typing import Annotated

import typer

from trundle.cli.console import BagArgument, Config, MapArgument, make_app, progress, say
from trundle.errors import InputError
from trundle.files.text import parse_numbers

app = make_app("Build, import, describe and export maps.")
Output = Annotated[Path, typer.Option("-o", "--output", metavar="MAP", help="The map folder to write.")]


@app.command()
def build(
    bag: BagArgument,
    output: Output,
    poses: Annotated[
        Path | None, typer.Option(metavar="FILE.tum", help="base_link poses from any SLAM; they set the frame.")
    ] = None,
    refine: Annotated[bool, typer.Option("--refine", help="Take the poses as a start, and close their loops.")] = False,
    onto: Annotated[Path | None, typer.Option(metavar="MAP", help="A map to extend and update, in its frame.")] = None,
    config: Config = None,
) -> None:
    """Make a map from a drive."""
    from trundle.bags.reader import Bag
    from trundle.files.atomic import check_replaceable
    from trundle.files.tum import read_tum
    from trundle.mapping.from_drive import build_map
    from trundle.mapping.pose_check import checked_poses
    from trundle.maps.store import MapStore
    from trundle.sensors.deskew import Crop
    from trundle.settings import load_settings

    if refine and poses is None:
        raise InputError("--refine is for --poses. Without poses, loops are closed anyway.")
    settings = load_settings(config)
    drive = Bag(bag, settings.sensors, with_near_field=False)
    given, old = read_tum(poses) if poses else None, MapStore(onto) if onto else None
    check_replaceable(output, "map")
    if given:
        given = checked_poses(given, drive.measurements(progress, "Checking the poses"), Crop.of(settings))
    build_map(drive.measurements(progress), given, output, settings, progress, [bag], old, refine)
    _describe(output)


@app.command("import")
def import_(
    cloud: Annotated[Path, typer.Argument(metavar="CLOUD", help="A PCD, PLY or LAS file, or a folder of them.")],
    output: Output,
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="LAT,LON,ALT", help="Where the cloud's (0, 0, 0) is, if it does not say; x must point east."
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Make a map from a point cloud, in the cloud's own frame."""
    from trundle.files.documents import validate
    from trundle.geometry.geodesy import GeodeticOrigin
    from trundle.mapping.from_cloud import import_cloud
    from trundle.settings import load_settings

    load_settings(config)
    geodetic = None
    if origin is not None:
        values = zip(
            ("latitude_deg", "longitude_deg", "altitude_m"),
            parse_numbers(origin, "--origin", "LAT,LON,ALT"),
            strict=True,
        )
        geodetic = validate(dict(values), GeodeticOrigin, "--origin")
    import_cloud(cloud, output, geodetic, progress)
    _describe(output)


@app.command()
def info(
    map_folder: MapArgument,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also draw it: .html or .png.")
    ] = None,
) -> None:
    """Describe a map and verify its checksums."""
    from trundle.maps.store import MapStore
    from trundle.report.map_page import write_map_picture

    store = MapStore(map_folder)
    if problems := list(store.problems()):
        raise InputError("\n  ".join([f"{len(problems)} of the map's files are damaged:", *problems[:20]]))
    _describe(map_folder)
    say(f"{'Checksums':<16} all match")
    if output is not None:
        write_map_picture(store, output)
        say(f"{'Picture':<16} {output}")


@app.command()
def view(map_folder: MapArgument) -> None:
    """Look at a map from above, in the browser."""
    import tempfile
    import webbrowser

    from trundle.maps.store import MapStore
    from trundle.report.map_page import write_map_picture

    store, page = MapStore(map_folder), Path(tempfile.mkdtemp(prefix="trundle-")) / "map.html"
    write_map_picture(store, page)
    say(f"Picture: {page}")
    webbrowser.open(page.as_uri())


@app.command()
def export(
    map_folder: MapArgument,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="A .pcd, .ply, .las or .laz cloud, .geojson or .tif.")
    ],
) -> None:
    """Write a map's points in its own frame; or for a GIS, its ways or its picture."""
    import numpy as np

    from trundle.files.atomic import replacing_file
    from trundle.files.clouds import write_chunks
    from trundle.maps.store import MapStore

    store = MapStore(map_folder)
    if output.suffix.lower() in (".geojson", ".tif", ".tiff"):
        _export_for_gis(store.folder, output)
        return
    tiles = progress(store.tile_checksums, "Writing tiles", len(store.tile_checksums))
    bounds_m = np.column_stack([store.bounds_m(), [store.grid_origin_m[2]] * 2])
    with replacing_file(output, [map_folder]) as path:
        write_chunks(path, map(store.points, tiles), store.point_count, bounds_m)
    say(f"Wrote {store.point_count:,} points to {output}")


@app.command()
def edit(
    map_folder: MapArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    config: Config = None,
) -> None:
    """Draw footways, crossings, roads, zones and stops, in the browser."""
    from trundle.editor.server import serve
    from trundle.maps.store import MapStore
    from trundle.settings import load_settings

    serve(MapStore(map_folder), load_settings(config).robot, port, browser, say)


def _export_for_gis(folder: Path, output: Path) -> None:
    from trundle.files.atomic import replacing_file
    from trundle.maps.footways import read_network
    from trundle.maps.store import MapStore
    from trundle.report.geotiff import write_geotiff
    from trundle.streets.export import write_geojson

    origin = (store := MapStore(folder)).needed_origin()
    with replacing_file(output, [folder]) as path:
        if output.suffix.lower() == ".geojson":
            write_geojson(path, read_network(folder), origin)
        else:
            write_geotiff(path, store, origin)
    say(f"Wrote {output}, in longitude and latitude.")


def _describe(folder: Path) -> None:
    from trundle.maps.store import MapStore
    from trundle.report.map_page import map_facts

    for name, value in {"Map": str(folder), **map_facts(MapStore(folder))}.items():
        say(f"{name:<16} {value}")
