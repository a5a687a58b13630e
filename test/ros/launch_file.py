"""Reads the subset of XML launch that our files use, since the PyPI rclpy comes without `launch`."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree


def prefix_of(package):
    for prefix in map(Path, os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)):
        if (prefix / "share/ament_index/resource_index/packages" / package).exists():
            return prefix
    raise LookupError(f"package {package} is not installed")


def processes(package, name, arguments):
    """The name, command line and environment of each node that `ros2 launch` would start."""
    values, environment, ros_arguments, found = {}, dict(os.environ), [], []

    def expand(text):
        lookups = {"var": values.__getitem__, "find-pkg-share": lambda name: f"{prefix_of(name)}/share/{name}"}
        return re.sub(r"\$\((\S+) (\S+)\)", lambda match: lookups[match[1]](match[2]), text)

    def parameter(element):
        value = expand(element.get("value"))
        return ["-p", f"{element.get('name')}:={repr(value) if element.get('type') == 'str' else value}"]

    for element in ElementTree.parse(prefix_of(package) / "share" / package / "launch" / name).iter():
        key = element.get("name")
        if element.tag == "arg":
            values[key] = arguments[key] if key in arguments else expand(element.attrib["default"])
        elif element.tag == "set_env":
            environment[key] = expand(element.get("value"))
        elif element.tag == "set_parameter":
            ros_arguments += parameter(element)
        elif element.tag == "set_remap":
            ros_arguments += ["-r", f"{element.get('from')}:={expand(element.get('to'))}"]
        elif element.tag == "node":
            executable = prefix_of(element.get("pkg")) / "lib" / element.get("pkg") / element.get("exec")
            own = [word for child in element for word in parameter(child)]
            found.append(
                (key, [str(executable), "--ros-args", "-r", f"__node:={key}", *ros_arguments, *own], environment)
            )
        elif element.tag not in ("launch", "group", "param"):
            raise NotImplementedError(f"<{element.tag}> is not understood")
    assert set(arguments) <= set(values), "an argument is not declared"
    return found
