"""From a scan's publication to its cmd_vel, through robot.launch.xml in real time, without and with a camera's network.

The embedded simulator is the robot, on the same cores. It shuttles along a sidewalk among people for five minutes.
Rendering 640 x 480 would take a core, so the pictures are of one moment, shown over and over with their
lowest bit flipped: they cost the nodes the same, and show plain pavement.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

SECONDS = int(os.environ.get("TRUNDLE_BENCH_SECONDS", "300"))
ENDS = ((40.0, 2.4), (6.0, 2.4))


def main():
    from benchmarks.common import SCRATCH, table

    rows = []
    for model in ("", "district"):
        command = ["tools/in_workspace.sh", "python", "-m", "benchmarks.latency", SCRATCH, model]
        with TemporaryDirectory() as state:
            found = json.loads(subprocess.check_output(command, env=os.environ | {"XDG_STATE_HOME": state}))
        rows.append([model or "none", *found.values()])
    table(["Camera model", *found], rows)


def usage_of(launch):
    """The nodes' processor seconds, and their memory in MB (PSS) by name."""
    from launcher import members_of

    seconds, memory_mb = 0.0, Counter()
    for folder in (Path(f"/proc/{pid}") for pid in members_of([launch.programs["stack"].process.pid])):
        seconds += sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:13]))
        kilobytes = int(re.search(r"Pss: +(\d+)", (folder / "smaps_rollup").read_text())[1])
        memory_mb[(folder / "comm").read_text().strip()] += kilobytes / 1024
    return seconds / os.sysconf("SC_CLK_TCK"), memory_mb


def measure(scratch, model):
    import rclpy
    from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
    from launcher import Launch
    from nav_msgs.msg import OccupancyGrid

    from trundle.messages.decoder import stamp_of
    from trundle.settings import Settings
    from trundle.sim.district import DistrictSpec
    from trundle.sim.generate import generate_district
    from trundle.sim.scenario import Scenario
    from trundle.sim.survey import district_map
    from trundle.sim.world import World
    from trundle_msgs.msg import Localization, Mission
    from trundle_ros.dds import keep_to_this_machine
    from trundle_ros.sim_robot import SimRobot

    spec = DistrictSpec(seed=3, columns=2, rows=1, block_m=(44, 34))
    camera = {"width": 640, "height": 480, "field_of_view_deg": 50, "mount": (0.3, 0, 0.8, 0, 50, 0)}
    scenario = Scenario(district=spec, start=(6, 2.4, 0), goal=ENDS[0], people=20, traffic=0)
    (scratch / "robot.yaml").write_text(f"camera: {{model: {model or 'null'}}}\n")
    folder = district_map(spec, generate_district(spec))
    launch = Launch("robot.launch.xml", {"map": folder, "config": scratch / "robot.yaml", "use_sim_time": "true"})
    os.environ.update(launch.environment)
    keep_to_this_machine()
    rclpy.init(args=[])
    sent_ns, planned_ns, commands_ns, located, masks, phases = {}, {}, [], set(), set(), ["idle"]
    with launch:
        robot = SimRobot(rclpy.create_node("robot"), scenario, Settings())
        filmed = World(generate_district(spec), Scenario(**dict(scenario) | {"camera": camera}), Settings().robot)
        picture, node = filmed.camera.shoot(0, filmed.T_world_base, [])[0], robot.node

        # The middleware's own stamps: callbacks wait while this process simulates, and then run in any order.
        def on_planned(message, info):
            planned_ns[stamp_of(message)] = info["source_timestamp"]

        def on_command(_, info):
            commands_ns.append((info["source_timestamp"], info["received_timestamp"]))

        node.create_subscription(TwistStamped, "trundle/cmd_vel_planned", on_planned, 10)
        node.create_subscription(Twist, "cmd_vel", on_command, 10)
        node.create_subscription(Localization, "trundle/localization", lambda m: located.add(stamp_of(m) + 10**8), 10)
        node.create_subscription(OccupancyGrid, "trundle/ground", lambda m: masks.add(stamp_of(m)), 10)
        node.create_subscription(Mission, "trundle/mission", lambda m: phases.append(m.phase), 10)
        goals, legs = node.create_publisher(PoseStamped, "goal_pose", 1), 0
        robot.spin(30)
        (idle_s, idle_mb), began_s = usage_of(launch), time.monotonic()
        for scan in range(-50, 10 * SECONDS):
            if model:
                now_ns = robot.world.now_ns
                robot.encoder.write(replace(picture, stamp_ns=now_ns, rgb=picture.rgb ^ (scan % 2)), now_ns)
            end_ns = robot.sweep(began_s + (scan + 50) / 10)
            if scan >= 0:
                sent_ns[end_ns] = robot.scan_sent_ns
            if scan % 10 == 0 and phases[-1] in ("idle", "delivered"):
                goal, legs = PoseStamped(), legs + 1
                goal.header.frame_id, (goal.pose.position.x, goal.pose.position.y) = "map", ENDS[1 - legs % 2]
                goals.publish(goal)
        elapsed_s = time.monotonic() - began_s
        used_s, used_mb = usage_of(launch)
        robot.spin(0.5)
    # The guard answers each planned command at once, so its answer is the first cmd_vel that is sent after it.
    answered, (published_ns, received_ns) = [stamp for stamp in sent_ns if stamp in planned_ns], np.array(commands_ns).T
    answers_ns = received_ns[np.searchsorted(published_ns, [planned_ns[stamp] for stamp in answered])]
    times_ms = (answers_ns - [sent_ns[stamp] for stamp in answered]) / 1e6
    return {
        "Seconds": round(elapsed_s - 5),
        "Scans": len(sent_ns),
        "With no command": len(sent_ns) - len(answered),
        "With no pose": sum(min(abs(stamp - each) for each in located) > 10**7 for stamp in sent_ns),
        "Masks": sum(stamp >= min(sent_ns) - 10**8 for stamp in masks),
        "Cores": round((used_s - idle_s) / elapsed_s, 2),
        "MB at the start": round(idle_mb.total()),
        "At the end": round(used_mb.total()),
        "Of that, the black box": round(used_mb["black_box"]),
        "Metres": round(robot.world.referee.distance_m),
        **{
            f"{name} (ms)": round(np.percentile(times_ms, q), 1)
            for name, q in (("Median", 50), ("p99", 99), ("Most", 100))
        },
    }


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), sys.argv[2])))
