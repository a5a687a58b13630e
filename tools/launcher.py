"""`launcher.py FILE [name:=value ...]`: stands in for `ros2 launch trundle_ros`, which the PyPI rclpy comes without.

It reads only the part of XML launch that our files use, and refuses the rest.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

_GRACE_S = 20


@dataclass
class Program:
    name: str
    command: list[str]
    environment: dict[str, str]
    respawn_delay_s: float | None
    ends_the_launch: bool
    folder: str | None
    process: subprocess.Popen = field(init=False)
    died_s: float | None = None

    def start(self):
        self.died_s = None
        self.process = subprocess.Popen(
            self.command, env=self.environment, cwd=self.folder, stdout=sys.stderr, start_new_session=True
        )


class Launch:
    def __init__(self, file, arguments):
        self.programs, self._values, self._declared = {}, dict(arguments), set()
        self.environment, self._ros_arguments = dict(os.environ), []
        self._read(ElementTree.parse(prefix_of("trundle_ros") / "share/trundle_ros/launch" / file).getroot())
        if unknown := set(arguments) - self._declared:
            raise LookupError(f"{file} has no argument {', '.join(unknown)}")

    def __enter__(self):
        for program in self.programs.values():
            program.start()
        return self

    def __exit__(self, *_):
        for number in (signal.SIGINT, signal.SIGKILL):
            running = [each.process for each in self.programs.values() if each.process.poll() is None]
            for process in running:
                os.killpg(process.pid, number)
            end_s = time.monotonic() + _GRACE_S
            while time.monotonic() < end_s and any(process.poll() is None for process in running):
                time.sleep(0.05)

    def nodes(self):
        """The process id of each node that `stack` runs, by name."""
        pids = children_of(self.programs["stack"].process.pid)
        return {Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in pids}

    def tend(self):
        """Respawns what has died. Gives an exit status once the launch is over."""
        for program in self.programs.values():
            if program.process.poll() is not None:
                program.died_s = program.died_s or time.monotonic()
                if program.ends_the_launch:
                    return program.process.returncode
                if program.respawn_delay_s is not None and time.monotonic() > program.died_s + program.respawn_delay_s:
                    program.start()
        return None

    def _read(self, parent):
        for element in parent:
            get = lambda key, default="", element=element: self._expand(element.get(key, default))  # noqa: E731
            if get("if", "true") != "true" or get("unless", "false") != "false":
                continue
            match element.tag:
                case "arg":
                    self._declared.add(name := get("name"))
                    if name not in self._values:
                        self._values[name] = self._expand(element.attrib["default"])
                case "let":
                    self._values[get("name")] = get("value")
                case "group":
                    self._read(element)
                case "include":
                    self._read(ElementTree.parse(get("file")).getroot())
                case "set_env":
                    self.environment[get("name")] = get("value")
                case "push-ros-namespace":
                    self._ros_arguments += ["-r", f"__ns:=/{get('namespace').strip('/')}"]
                case "set_parameter":
                    self._ros_arguments += self._parameter(element)
                case "set_remap":
                    self._ros_arguments += ["-r", f"{get('from')}:={get('to')}"]
                case "node" | "executable":
                    command = shlex.split(get("cmd")) or [
                        str(prefix_of(get("pkg")) / "lib" / get("pkg") / get("exec")),
                        *shlex.split(get("args")),
                        *["--ros-args", *["-r", f"__node:={get('name')}"] * bool(get("name")), *self._ros_arguments],
                        *(word for child in element for word in self._parameter(child)),
                    ]
                    delay_s = float(get("respawn_delay")) if get("respawn") == "true" else None
                    name = get("name") or get("exec")
                    self.programs[name] = Program(
                        name, command, dict(self.environment), delay_s, bool(get("on_exit")), get("cwd") or None
                    )
                case other:
                    raise NotImplementedError(f"<{other}> is not understood")

    def _parameter(self, element):
        value = self._expand(element.get("value"))
        typed = {"str": repr, "float": float}.get(element.get("type"), str)(value)
        return ["-p", f"{element.get('name')}:={typed}"]

    def _expand(self, text):
        lookups = {"var": self._values.__getitem__, "find-pkg-share": lambda name: f"{prefix_of(name)}/share/{name}"}
        lookups["env"] = os.environ.get
        return re.sub(r"\$\((\S+) ([^)]+)\)", lambda match: str(lookups[match[1]](*match[2].split())), text)


def processes():
    """The id, parent and group of each that lives."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent, group, *_ = path.read_text().rpartition(")")[2].split()
            if state != "Z":
                yield int(path.parent.name), int(parent), int(group)


def children_of(parent):
    return [pid for pid, own, _ in processes() if own == parent]


def members_of(groups):
    return [pid for pid, _, own in processes() if own in groups]


def prefix_of(package):
    for prefix in map(Path, os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)):
        if (prefix / "share/ament_index/resource_index/packages" / package).exists():
            return prefix
    raise LookupError(f"package {package} is not installed")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with Launch(sys.argv[1], dict(word.split(":=", 1) for word in sys.argv[2:])) as launch:
        while (status := launch.tend()) is None:
            time.sleep(0.1)
    sys.exit(status)
