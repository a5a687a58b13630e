"""One closed-loop delivery: the world feeds the stack, the stack commands the base, and the referee watches."""

import math
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely

from trundle.bags.view import ViewWriter
from trundle.bags.writer import BagWriter
from trundle.cycle import Cycle
from trundle.files.atomic import replacing_folder
from trundle.files.documents import dump_document
from trundle.files.progress import Progress, quiet
from trundle.files.tum import write_tum
from trundle.geometry.plane import Pose2
from trundle.geometry.poses import from_xyz_rpy
from trundle.maps.relief import Relief
from trundle.maps.store import MapStore
from trundle.mission.status import Phase, Status
from trundle.report.log import Event, Scenery
from trundle.report.run import RunRecorder
from trundle.sensors.measurements import Odometry, Scan
from trundle.settings import Settings
from trundle.sim.faults import Saboteur, SpoilableStore
from trundle.sim.referee import Referee
from trundle.sim.rehearsal import district_of
from trundle.sim.remote_operator import CONFIRMED, RemoteOperator
from trundle.sim.robots_map import robots_map
from trundle.sim.scenario import Scenario
from trundle.sim.troubles import troubles_met
from trundle.sim.world import World
from trundle.stack import Latencies, Stack
from trundle.streets.checks import TOO_WIDE, WALL
from trundle.warmup import warm_all


def simulate(
    name: str,
    scenario: Scenario,
    settings: Settings,
    output: Path,
    record: bool = False,
    progress: Progress = quiet,
    mcap: bool = False,
) -> dict[str, Any]:
    """Writes a RUN folder and returns its summary."""
    if scenario.camera and not settings.camera.model:
        settings = settings.with_camera_model("district")
    if scenario.camera and scenario.camera.poses:
        settings = settings.with_values("actions", enabled=True)
    with replacing_folder(output, "run", [scenario.map] if scenario.map else []) as folder, ExitStack() as resources:
        district = district_of(scenario, settings.robot)
        world = World(district, scenario, settings.robot)
        store = robots_map(scenario, district, Path(resources.enter_context(TemporaryDirectory())), progress)
        for _ in progress([None], "Compiling", None):
            warm_all(settings)
        stack = resources.enter_context(make_stack(store, scenario, settings))
        recorder = resources.enter_context(RunRecorder(folder, settings))
        writer = resources.enter_context(BagWriter(folder / "bag")) if record else None
        view = resources.enter_context(ViewWriter(folder / "view", settings.robot)) if mcap else None
        for cycle in progress(drive(world, stack, scenario, writer), "Delivering", None):
            recorder.add(cycle)
            if view:
                view.add(cycle)
        outcome = verdict(world, stack, scenario)
        if scenario.map:
            troubles = troubles_met(recorder.log, world, outcome["failure"], store, settings.robot)
            outcome["troubles"] = [asdict(each) for each in troubles]
            recorder.log.events += [
                Event(0.0, "map", str(each), each.xy, True) for each in troubles if each.kind in (WALL, TOO_WIDE)
            ]
        if record:
            shutil.copytree(store.folder, folder / "map")
        return finish_run(folder, recorder, f"Delivery: {name}", world, store, outcome)


def finish_run(
    folder: Path, recorder: RunRecorder, title: str, world: World, store: MapStore, outcome: dict[str, Any]
) -> dict[str, Any]:
    """Adds what only a simulator knows to a RUN folder."""
    write_tum(folder / "ground_truth.tum", world.truth)
    (folder / "scenario.yaml").write_text(dump_document(world.scenario), encoding="utf-8")
    for incident in world.referee.incidents:
        blame = "" if incident.at_fault else " (not the robot's doing)"
        recorder.log.events.append(
            Event(incident.time_s, "referee", f"{incident.kind}: {incident.what}{blame}", incident.xy, True)
        )
    for each in (*world.referee.near_misses, *world.referee.interventions):
        text = f"{each.kind.replace('_', ' ')}: {each.what}"
        recorder.log.events.append(Event(each.time_s, "referee", text, each.xy, each.kind == "near_miss"))
    scenery = Scenery([shapely.get_coordinates(box) for box in world.boxes], np.array(world.scenario.goal))
    scenery.patches = [(kind, shapely.get_coordinates(outline)) for kind, outline in world.patches]
    errors_m = np.hypot(*np.subtract(*recorder.log.beside(world.truth)).T)
    return recorder.finish(title, store, errors_m, outcome, scenery)


def make_stack(store: MapStore, scenario: Scenario, settings: Settings, latencies: Latencies | None = None) -> Stack:
    """The robot is switched on with no idea where it is, unless the scenario gives it a hint."""
    z_m = Relief(store).ground_m(np.array(scenario.hint[:2])) if scenario.hint and scenario.map else 0.0
    hint = scenario.hint and from_xyz_rpy(scenario.hint[0], scenario.hint[1], z_m, yaw=math.radians(scenario.hint[2]))
    store = SpoilableStore(store.folder) if any(fault.kind == "corrupt_tile" for fault in scenario.faults) else store
    return Stack(store, settings, hint, latencies)


def drive(world: World, stack: Stack, scenario: Scenario, writer: BagWriter | None = None) -> Iterator[Cycle]:
    """Until the stack says that it is done, the robot is in a hole, or time is up."""
    stack.go_to(*scenario.via, scenario.goal)
    operator, saboteur, reason = RemoteOperator(world, stack), Saboteur(scenario.faults), ""
    while world.time_s < scenario.time_limit_s and not world.referee.in_hole:
        if stack.status.phase in (Phase.DELIVERED, Phase.FAILED):
            return
        if scenario.operator:
            operator.attend(reason)
        for signal in world.signals_heard():
            stack.add_signal((world.now_ns + saboteur.clock_offset_ns(world.time_s)) * 1e-9, *signal)
        stack.camera_worker.stalled = saboteur.is_on("inference_stall", world.time_s)
        if isinstance(stack.store, SpoilableStore):
            stack.store.spoilt_at = np.array(scenario.goal) if saboteur.is_on("corrupt_tile", world.time_s) else None
        for made in world.sweep():
            now_ns = world.now_ns + saboteur.clock_offset_ns(world.time_s)
            if isinstance(made, Scan):  # Errors are looked up by the stamps that the stack saw.
                world.truth.add(made.stamp_ns + now_ns - world.now_ns, world.T_world_scan)
            for measurement in saboteur.spoil(made, world.time_s):
                if writer is not None:
                    writer.write(measurement, now_ns)
                if (cycle := stack.feed(measurement, now_ns)) is not None:
                    world.command(cycle.speed, cycle.yaw_rate)
                    reason = cycle.reason
                    yield cycle
            if isinstance(made, Odometry) and (instead := stack.tick_at(now_ns)) is not None:
                world.command(instead.speed, instead.yaw_rate)


def verdict(world: World, stack: Stack, scenario: Scenario) -> dict[str, Any]:
    return judged(world.referee, stack.status, world.base.pose, world.base.speed_mps, scenario)


def judged(referee: Referee, status: Status, pose: Pose2, speed_mps: float, scenario: Scenario) -> dict[str, Any]:
    """From the robot's true pose and speed at the end."""
    claimed = status.phase is Phase.DELIVERED
    delivered = claimed and referee.has_arrived(pose, speed_mps, np.array(scenario.goal))
    failure = "stopped at the wrong place" if claimed else status.failure or status.trouble or "out of time"
    failure = "fell into a hole" if referee.in_hole else failure
    contacts = [incident for incident in referee.incidents if incident.kind == "contact"]
    return {
        "deliveries": 1,
        "delivered": int(delivered),
        "failure": "" if delivered else failure,
        "collisions": len(contacts),
        "at_fault_collisions": sum(contact.at_fault for contact in contacts),
        "falls": sum(incident.kind == "fall" for incident in referee.incidents),
        "near_misses": len(referee.near_misses),
        "interventions": len(referee.interventions),
        "confirmations": sum(each.what == CONFIRMED for each in referee.interventions),
        "road_s": round(referee.road_s, 2),
        "longest_road_s": round(referee.longest_road_s, 2),
        "against_signal": sum(incident.kind == "against_signal" for incident in referee.incidents),
        "close_speed_mps": round(referee.close_speed_mps, 2),
        "left_walkable": sum(incident.kind == "off_walkable" for incident in referee.incidents),
        "hard_brakings": sum(incident.kind == "hard_braking" for incident in referee.incidents),
        "unfollowable_commands": referee.unfollowable_commands,
        "distance_m": round(referee.distance_m, 2),
        "closest_person_m": round(referee.closest_person_m, 3) if math.isfinite(referee.closest_person_m) else None,
    }
