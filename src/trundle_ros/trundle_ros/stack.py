"""`stack [--robot | --simulated]`: loads the code once, forks each node that the settings use, and respawns them.

Each node is a process of its own, but they share the memory of the libraries and the compiled kernels.
"""

import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory

import rclpy
from rclpy.type_support import check_for_type_support

from trundle.background import FORK, die_with_parent
from trundle.errors import TrundleError
from trundle.settings import Settings
from trundle.warmup import warm_all
from trundle_msgs.msg import Surroundings
from trundle_ros import actions, display, guard, localization, parameters, perception, planning, recorder, segmentation
from trundle_ros.dds import keep_to_this_machine

_RESPAWN_S, _FAREWELL_S = 1.0, 4.0  # `ros2 launch` waits five seconds for us.
_ENDS = (signal.SIGINT, signal.SIGTERM)


def main() -> None:
    keep_to_this_machine()
    for number in _ENDS:
        signal.signal(number, lambda *_: sys.exit(0))
    with TemporaryDirectory(prefix="trundle-") as scratch:
        if not (is_robot := "--robot" in sys.argv):  # A replay or a simulation leaves the robot's own orders alone.
            os.environ["XDG_STATE_HOME"] = scratch
        # Apart, because nothing can be forked safely once DDS has started.
        with ProcessPoolExecutor(1, FORK, die_with_parent, (signal.SIGKILL,)) as apart:
            settings, arguments = apart.submit(_prepare, Path(scratch)).result()
        sys.argv += arguments
        warm_all(settings or Settings())
        check_for_type_support(Surroundings)  # Loads what every node would load for itself.
        gc.collect()
        gc.freeze()  # Or each node's collector would touch, and so copy, every page.
        _supervise(_nodes(settings, is_robot))


def _prepare(scratch: Path) -> tuple[Settings | None, list[str]]:
    """The settings unless they are bad, which each node then says for itself; and further arguments for the nodes."""
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    node = rclpy.create_node("stack", automatically_declare_parameters_from_overrides=True, enable_rosout=False)
    settings, arguments = None, []
    with suppress(TrundleError, OSError):
        settings = parameters.settings_of(node, parameters.take_overrides(node))
        if "--simulated" in sys.argv:
            from trundle_ros.sim_robot import map_for  # Here, so that no node holds the simulator.

            arguments = ["--ros-args", "-p", f"map:='{map_for(node, settings, scratch)}'"]
    node.destroy_node()
    rclpy.shutdown()
    return settings, arguments


def _nodes(settings: Settings | None, is_robot: bool) -> dict[str, Callable[[], None]]:
    nodes = {
        each.__name__.rpartition(".")[2]: each.main for each in (guard, localization, perception, planning, display)
    }
    if not settings or settings.camera.model:
        nodes["segmentation"] = segmentation.main
    if not settings or settings.actions.enabled:
        nodes["actions"] = actions.main
    if is_robot and (not settings or settings.black_box.disk_mb):
        nodes["black_box"] = recorder.black_box
    return nodes


def _supervise(nodes: dict[str, Callable[[], None]]) -> None:
    running, due_s, told = dict[str, BaseProcess](), dict.fromkeys(nodes, 0.0), list[int]()
    for number in _ENDS:
        signal.signal(number, lambda received, _: told.append(received))
    while not told:
        for name in [name for name, then_s in due_s.items() if time.monotonic() >= then_s]:
            running[name] = FORK.Process(target=_run, args=[name, nodes[name]])
            running[name].start()
            del due_s[name]
        wait([each.sentinel for each in running.values()], 0.1)
        for name in [name for name, each in running.items() if each.exitcode is not None and not told]:
            print(f"{name} ended with {running.pop(name).exitcode}, and is started again.", file=sys.stderr, flush=True)
            due_s[name] = time.monotonic() + _RESPAWN_S
    for each in running.values():
        each.terminate()
    end_s = time.monotonic() + _FAREWELL_S
    for each in running.values():
        each.join(max(end_s - time.monotonic(), 0.0))
        each.kill()
        each.join()
    sys.exit(int(any(each.exitcode for each in running.values())))


def _run(name: str, node_main: Callable[[], None]) -> None:
    for number in _ENDS:
        signal.signal(number, lambda *_: sys.exit(0))
    die_with_parent(signal.SIGTERM)
    Path("/proc/self/comm").write_text(name, encoding="ascii")  # For `top`.
    node_main()
