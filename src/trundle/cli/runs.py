"""Commands that run the stack and write a RUN folder."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trundle.cli.console import BagArgument, Config, MapOption, progress, say
from trundle.errors import InputError, JobFailed
from trundle.files.text import parse_numbers

if TYPE_CHECKING:
    from trundle.arrays import Transform
    from trundle.maps.store import MapStore
    from trundle.settings import Settings
    from trundle.sim.scenario import Scenario

ScenarioArgument = Annotated[
    str | None, typer.Argument(metavar="[SCENARIO]", help="A shipped scenario's name, or a YAML file.")
]
OwnMap = Annotated[Path | None, typer.Option("--map", metavar="MAP", help="Your own map, in place of a scenario.")]
Start = Annotated[str | None, typer.Option(metavar="PLACE", help="x,y[,yaw_deg], 60.17N,24.94E or a stop's name.")]
Goal = Annotated[str | None, typer.Option(metavar="PLACE", help="x,y, 60.17N,24.94E or a stop's name.")]
Mcap = Annotated[bool, typer.Option("--mcap", help="Also write RUN/view, standard messages for Foxglove or RViz.")]
Run = Annotated[Path, typer.Option("-o", "--output", metavar="RUN", help="The folder to write.")]
Record = Annotated[bool, typer.Option("--record", help="Also write RUN/bag, a ROS 2 bag of the sensors, and RUN/map.")]


def demo(output: Run = Path("runs/demo"), record: Record = False, config: Config = None) -> None:
    """Drive one delivery in the shipped district."""
    sim(output, "demo", record=record, config=config)


def sim(
    output: Run,
    scenario: ScenarioArgument = None,
    map_folder: OwnMap = None,
    start: Start = None,
    goal: Goal = None,
    random: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="COUNT", help="Generated deliveries; with --map, at least so many along all its ways."
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="Decides people, parked cars and noise.")] = None,
    record: Record = False,
    mcap: Mcap = False,
    camera: Annotated[
        bool | None, typer.Option("--camera/--no-camera", help="Give the robot a camera, or take it away.")
    ] = None,
    config: Config = None,
) -> None:
    """Drive a delivery in the embedded simulator, or rehearse on your own map."""
    from trundle.maps.store import MapStore
    from trundle.report.verdict import faults_of
    from trundle.settings import load_settings
    from trundle.sim.camera import CameraSpec
    from trundle.sim.campaign import run_campaign
    from trundle.sim.delivery import simulate

    settings = load_settings(config)
    if random is None:
        chosen = _scenario(scenario, map_folder, start, goal, settings)
        chosen = chosen if seed is None else chosen.model_copy(update={"seed": seed})
        if camera and chosen.map:
            raise InputError("A map has no colours, so a rehearsal has no --camera.")
        if camera is not None:
            chosen = chosen.model_copy(update={"camera": (chosen.camera or CameraSpec()) if camera else None})
        name = Path(scenario).stem if scenario else str(chosen.map and chosen.map.name)
        summary = simulate(name, chosen, settings, output, record, progress, mcap)
        outcome = "Delivered" if summary["delivered"] else "Not delivered"
    elif not any((scenario, start, goal, record, camera, mcap)):
        summary = run_campaign(
            random, seed or 0, settings, output, progress, MapStore(map_folder) if map_folder else None
        )
        outcome = f"{summary['delivered']} of {summary['deliveries']} delivered"
    else:
        raise InputError(
            "Give a scenario or else --random COUNT, with no --start, --goal, --record, --mcap or --camera."
        )
    say(f"{outcome}: {summary['distance_m']:.0f} m in {summary['duration_s']:.0f} s, {summary['collisions']} contacts.")
    for each in summary.get("troubles", [])[:20]:
        say("At {:.1f},{:.1f}, {}: {}.".format(*each["xy"], each["kind"], each["text"].rstrip(".")))
    _describe(summary, output)
    if summary["delivered"] < summary["deliveries"]:
        raise JobFailed(f"The delivery failed: {summary['failure']}")
    if faults := faults_of(summary):
        raise JobFailed(f"The run had {', '.join(faults)}; see the report.")


def world(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    scenario: ScenarioArgument = None,
    map_folder: OwnMap = None,
    start: Start = None,
    goal: Goal = None,
    config: Config = None,
) -> None:
    """Export a scenario, or your own map, as a Gazebo world."""
    from trundle.settings import load_settings
    from trundle.sim.sdf import export_world

    settings = load_settings(config)
    export_world(_scenario(scenario, map_folder, start, goal, settings), settings, output, progress)
    say(f"Wrote {output}. Next: ros2 launch trundle_ros gazebo.launch.xml world:={output.resolve()}")


def _scenario(
    name: str | None, folder: Path | None, start: str | None, goal: str | None, settings: "Settings"
) -> "Scenario":
    from trundle.maps.stops import place_in
    from trundle.maps.store import MapStore
    from trundle.sim.rehearsal import longest_rehearsal, rehearsal
    from trundle.sim.scenario import load_scenario, shipped_scenarios

    if name and not (folder or start or goal):
        return load_scenario(name)
    if name or not folder or bool(start) != bool(goal):
        raise InputError(
            f"Give a YAML file or a scenario ({', '.join(shipped_scenarios())}), or else --map with --start and --goal."
        )
    store = MapStore(folder)
    if start and goal:
        return rehearsal(store, place_in(store, start, "--start"), place_in(store, goal, "--goal"), settings.robot)
    return longest_rehearsal(store, settings.robot)


def _hint(store: "MapStore", text: str) -> "Transform":
    import numpy as np

    from trundle.geometry.poses import from_xyz_rpy
    from trundle.maps.relief import Relief
    from trundle.maps.stops import is_plain_numbers, place_in

    if is_plain_numbers(text):
        x, y, z, yaw_deg = parse_numbers(text, "--initial-pose", "x,y,z,yaw_deg")
        return from_xyz_rpy(x, y, z, yaw=math.radians(yaw_deg))
    if (stop := place_in(store, text, "--initial-pose")).yaw_deg is None:
        raise InputError(f"--initial-pose needs a heading too: --initial-pose='{text},YAW_DEG'")
    z = Relief(store).ground_m(np.array([stop.x, stop.y]))
    return from_xyz_rpy(stop.x, stop.y, z, yaw=math.radians(stop.yaw_deg))


def replay(
    bag: BagArgument,
    map_folder: MapOption,
    output: Run,
    initial_pose: Annotated[
        str | None, typer.Option(metavar="x,y,z,yaw_deg", help="Roughly where the drive starts; or a stop.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(metavar="FILE.tum", help="True poses, to report errors.")] = None,
    align_reference: Annotated[
        bool, typer.Option("--align-reference", help="They are in another frame: lay them on the run first.")
    ] = False,
    goal: Annotated[str | None, typer.Option(metavar="PLACE", help="Also plan towards this place.")] = None,
    mcap: Mcap = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FILE", help="Use the camera, with this segmentation model.")
    ] = None,
    config: Config = None,
) -> None:
    """Run the stack on a recording."""
    import numpy as np

    from trundle import replay as host
    from trundle.bags.reader import Bag
    from trundle.files.tum import read_tum
    from trundle.maps.stops import place_in
    from trundle.maps.store import MapStore
    from trundle.settings import load_settings

    settings, store = load_settings(config), MapStore(map_folder)
    settings = settings.with_camera_model(model or settings.camera.model)
    hint = None if initial_pose is None else _hint(store, initial_pose)
    target = None if goal is None else np.array([(stop := place_in(store, goal, "--goal")).x, stop.y])
    truth = None if reference is None else read_tum(reference)
    recording = Bag(bag, settings.sensors, with_camera=settings.uses_camera)
    summary = host.replay(recording, store, settings, output, hint, truth, target, progress, align_reference, mcap)
    _describe(summary, output)
    if summary["states"]["lost"] == summary["scans"]:
        raise JobFailed("The robot was lost throughout. Check that this is the map of the drive, and the initial pose.")
    if "failure" in summary:
        raise JobFailed(f"The goal cannot be reached: {summary['failure']}")
    if "reference_problem" in summary:
        raise JobFailed(summary["reference_problem"])


def _describe(summary: dict[str, Any], output: Path) -> None:
    states, cycle = summary["states"], summary["timing_ms"]["cycle"]
    rmse_m = summary.get("localization_rmse_m")
    say(
        f"{summary['scans']} scans: {states['tracking']} tracking, {states['degraded']} degraded, {states['lost']} lost"
        + ("." if rmse_m is None else f"; RMSE {rmse_m:.3f} m.")
        + f" A cycle took {cycle['median']:.1f} ms (p99 {cycle['p99']:.1f} ms)."
    )
    say(f"Report: {output / 'report.html'}")
