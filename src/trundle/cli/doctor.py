"""`trundle doctor`."""

import json
import os
import platform
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from trundle.cli.console import Config, progress, say
from trundle.cli.model_options import say_table
from trundle.errors import InputError, JobFailed, NoAccelerator, TrundleError

if TYPE_CHECKING:
    from trundle.bags.checkup import Checkup
    from trundle.bags.finding import Finding
    from trundle.inference.session import Device
    from trundle.settings import Settings

_LISTEN_S = 4
_TITLE_WIDTH = 70
_PARTS = {
    "ROS 2": ("rclpy", "source ROS's setup.bash to run the nodes"),
    "simulator": ("embreex", "it exists for x86-64 only"),
    "training": ("torch", "install the `train` extra"),
}


def doctor(
    bag: Annotated[Path | None, typer.Argument(metavar="[BAG]", help="Check this recording, not the machine.")] = None,
    config: Config = None,
    picture: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also draw the blind zone there.")] = None,
) -> None:
    """Say what a bag, or this machine and its live sensors, has and lacks, and how to mend it."""
    from trundle.bags.checkup import check_bag
    from trundle.settings import load_settings

    settings = load_settings(config)
    if picture and picture.suffix.lower() != ".png":
        raise InputError(f"--picture is {picture}; give a name that ends in .png.")
    findings = [] if bag else _check_machine()
    checkup = check_bag(bag, settings, progress) if bag else _check_live_sensors(settings)
    findings += checkup.findings
    say_table([(each.level, each.subject, each.text) for each in findings])
    _show_blind_zone(checkup, settings, picture)
    if fatal := [each.subject for each in findings if each.level == "fatal"]:
        raise JobFailed(f"Trundle cannot work until this is mended: {', '.join(dict.fromkeys(fatal))}.")
    if picture and checkup.coverage is None:
        raise JobFailed(f"{picture} was not drawn, since no scan was heard.")


def _show_blind_zone(checkup: "Checkup", settings: "Settings", picture: Path | None) -> None:
    from trundle.files.atomic import replacing_file
    from trundle.report.blind_zone import blind_zone_text, draw_blind_zone
    from trundle.robot.footprint import shape_of

    if checkup.coverage is None:
        return
    blind_m, body = checkup.coverage.blind_m, shape_of(settings.robot)
    say(f"\n{blind_zone_text(blind_m, body)}")
    if picture:
        zone = next(each.text for each in checkup.findings if each.subject == "blind zone")
        with replacing_file(picture) as staged:
            draw_blind_zone(staged, blind_m, body, checkup.mounts, fill(f"Blind zone: {zone}", _TITLE_WIDTH))
        say(f"\nWrote {picture}.")


def _check_machine() -> list["Finding"]:
    from trundle.bags.finding import Finding

    cores, python = len(os.sched_getaffinity(0)), platform.python_version()
    return [
        Finding("machine", f"{platform.machine()}, {cores} cores, Python {python}"),
        Finding(
            "versions", ", ".join(f"{name} {version(name)}" for name in ("trundle", "numba", "numpy", "onnxruntime"))
        ),
        *(Finding(part, "yes" if find_spec(module) else f"no: {cure}") for part, (module, cure) in _PARTS.items()),
        *_check_runtimes(),
    ]


def _check_live_sensors(settings: "Settings") -> "Checkup":
    """The library knows nothing of ROS, so the workspace's own program records a moment for it."""
    from trundle.bags.checkup import Checkup, check_bag
    from trundle.bags.finding import Finding
    from trundle.bags.storage import Recording

    if not (find_spec("rclpy") and find_spec("trundle_ros.sample" if find_spec("trundle_ros") else "trundle_ros")):
        return Checkup([Finding("sensors", "not checked: source ROS 2 and Trundle's install/setup.bash")])
    with TemporaryDirectory() as scratch:
        bag = Path(scratch, "live")
        arguments = bag, str(_LISTEN_S), str(settings.robot.stamped_commands)
        if subprocess.run([sys.executable, "-m", "trundle_ros.sample", *arguments], check=False).returncode:
            return Checkup([Finding("sensors", "ROS 2 could not be started; its messages are above", "fatal")])
        found = [Finding(*each) for each in json.loads(bag.with_suffix(".json").read_bytes())]
        if not Recording(bag).topics:
            cure = "Start the drivers, with the same ROS_DOMAIN_ID and RMW_IMPLEMENTATION"
            return Checkup([*found, Finding("sensors", f"none is publishing. {cure}", "mend")])
        checkup = check_bag(bag, settings, as_the_nodes=True)
        return replace(checkup, findings=[*found, *checkup.findings])


def _check_runtimes() -> list["Finding"]:
    from trundle.bags.finding import Finding
    from trundle.inference.cpu_support import check_cpu_runtime

    try:
        check_cpu_runtime()
    except JobFailed as error:
        return [Finding("ONNX Runtime", f"{error} Until then the GPU cannot be compared with it", "mend")]
    return [*_check_accelerator("gpu"), *_check_accelerator("dla")]


def _check_accelerator(device: "Device") -> list["Finding"]:
    from trundle.bags.finding import Finding
    from trundle.inference.model import load_model, shipped_models
    from trundle.models.self_test import compare_with_cpu

    findings = []
    for name in shipped_models():
        subject = f"{device.upper()}, {name}"
        try:
            found = compare_with_cpu(load_model(name), device)
        except NoAccelerator as error:
            # Whoever installed TensorRT means to use it. Most GPUs have no DLA, though.
            is_meant = device == "gpu" and ("tensorrt" in sys.modules or find_spec("tensorrt"))
            return [
                Finding(
                    device.upper(), f"no: {str(error).partition(': ')[2].rstrip('.')}", "mend" if is_meant else "ok"
                )
            ]
        except TrundleError as error:
            findings.append(Finding(subject, str(error), "fatal"))
        else:
            cure = "" if found.passed else ". Set camera.device to a processor that passes"
            times = f"{found.latency_ms:.1f} ms against {found.cpu_latency_ms:.1f}"
            text = f"{found.agreement:.1%} as on the CPU, in {times}{cure}"
            findings.append(Finding(subject, text, "ok" if found.passed else "fatal"))
    return findings
