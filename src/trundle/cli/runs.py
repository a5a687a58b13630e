"""Commands that run the stack and write a RUN folder."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from trundle.cli.console import BagArgument, Config, MapOption, progress, say
from trundle.errors import InputError, JobFailed
from trundle.files.text import parse_numbers

Run = Annotated[Path, typer.Option("-o", "--output", metavar="RUN", help="The folder to write.")]
Record = Annotated[bool, typer.Option("--record", help="Also write RUN/bag, a ROS 2 bag of the sensors, and RUN/map.")]


def demo(output: Run = Path("runs/demo"), record: Record = False, config: Config = None) -> None:
    """Drive one delivery in the shipped district."""
    sim(output, "demo", record=record, config=config)


def sim(
    output: Run,
    scenario: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="A shipped scenario's name, or a YAML file.")
    ] = None,
    random: Annotated[
        int | None, typer.Option(min=1, metavar="COUNT", help="Generated deliveries, in parallel and resumable.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="Decides people, parked cars and noise.")] = None,
    record: Record = False,
    camera: Annotated[
        bool | None, typer.Option("--camera/--no-camera", help="Give the robot a camera, or take it away.")
    ] = None,
    config: Config = None,
) -> None:
    """Drive a delivery in the embedded simulator."""
    from trundle.settings import load_settings
    from trundle.sim.camera import CameraSpec
    from trundle.sim.campaign import run_campaign
    from trundle.sim.delivery import simulate
    from trundle.sim.scenario import load_scenario, shipped_scenarios

    if scenario is not None and random is None:
        chosen = load_scenario(scenario)
        chosen = chosen if seed is None else chosen.model_copy(update={"seed": seed})
        if camera is not None:
            chosen = chosen.model_copy(update={"camera": (chosen.camera or CameraSpec()) if camera else None})
        summary = simulate(Path(scenario).stem, chosen, load_settings(config), output, record, progress)
        outcome = "Delivered" if summary["delivered"] else "Not delivered"
    elif scenario is None and random is not None and not record and not camera:
        summary = run_campaign(random, seed or 0, load_settings(config), output, progress)
        outcome = f"{summary['delivered']} of {random} delivered"
    else:
        names = ", ".join(shipped_scenarios())
        raise InputError(
            f"Give a YAML file or a scenario ({names}), or else --random COUNT, with no --record or --camera."
        )
    say(f"{outcome}: {summary['distance_m']:.0f} m in {summary['duration_s']:.0f} s, {summary['collisions']} contacts.")
    _describe(summary, output)
    if summary["delivered"] < summary["deliveries"]:
        raise JobFailed(f"The delivery failed: {summary['failure']}")
    if summary["falls"]:
        raise JobFailed("The robot fell; see the report.")
    if summary["collisions"] or summary["left_walkable"] or summary["hard_brakings"]:
        raise JobFailed(
            "The robot touched something, left the walkable area or made a driver brake hard; see the report."
        )
    if summary["unfollowable_commands"]:
        raise JobFailed(f"{summary['unfollowable_commands']} commands were too fast or too tight for the chassis.")


def world(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A shipped scenario's name, or a YAML file.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    config: Config = None,
) -> None:
    """Export a scenario as a Gazebo world, with its map."""
    from trundle.settings import load_settings
    from trundle.sim.scenario import load_scenario
    from trundle.sim.sdf import export_world

    export_world(load_scenario(scenario), load_settings(config), output, progress)
    say(f"Wrote {output}. Next: ros2 launch trundle_ros gazebo.launch.xml world:={output.resolve()}")


def replay(
    bag: BagArgument,
    map_folder: MapOption,
    output: Run,
    initial_pose: Annotated[
        str | None, typer.Option(metavar="x,y,z,yaw_deg", help="Roughly where the drive starts.")
    ] = None,
    reference: Annotated[Path | None, typer.Option(metavar="FILE.tum", help="True poses, to report errors.")] = None,
    align_reference: Annotated[
        bool, typer.Option("--align-reference", help="They are in another frame: lay them on the run first.")
    ] = False,
    goal: Annotated[str | None, typer.Option(metavar="x,y", help="Also plan towards this place in the map.")] = None,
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
    from trundle.geometry.poses import from_xyz_rpy
    from trundle.maps.store import MapStore
    from trundle.settings import load_settings

    settings, hint = load_settings(config), None
    settings = settings.with_camera_model(model or settings.camera.model)
    if initial_pose is not None:
        x, y, z, yaw_deg = parse_numbers(initial_pose, "--initial-pose", "x,y,z,yaw_deg")
        hint = from_xyz_rpy(x, y, z, yaw=math.radians(yaw_deg))
    target = None if goal is None else np.array(parse_numbers(goal, "--goal", "x,y"))
    truth = None if reference is None else read_tum(reference)
    recording = Bag(bag, settings.sensors, with_camera=settings.uses_camera)
    summary = host.replay(
        recording, MapStore(map_folder), settings, output, hint, truth, target, progress, align_reference
    )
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
