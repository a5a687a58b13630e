"""The robot's install steps, on the Python and the packages of Ubuntu 22.04 with ROS 2."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support import ROOT

UBUNTU = ("pip==22.0.2", "setuptools==59.6.0", "packaging==21.3", "numpy==1.21.5", "coverage==6.2")
USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
COMPILES = """
from numba.core.event import install_recorder
from trundle.warmup import warm_all
with install_recorder("numba:compile") as recorder:
    warm_all()
print(len(recorder.buffer))
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def clone():
    """Not under pytest's own folder, which no other user may enter."""
    with TemporaryDirectory() as scratch:
        system, clone = Path(scratch, "system"), Path(scratch, "trundle")
        run("micromamba", "create", "-qy", "-p", system, "--override-channels", "-c", "conda-forge", "python=3.10")
        run(system / "bin/python", "-m", "pip", "install", "-q", *UBUNTU)
        for name in ("src/trundle", "docker"):
            shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md", "CHANGELOG.md"):
            shutil.copy(ROOT / name, clone)
        run(system / "bin/python", "-m", "venv", "--system-site-packages", clone / ".venv")
        run(clone / ".venv/bin/python", "-m", "pip", "install", "-q", *UBUNTU[:2])  # As Ubuntu's `venv` leaves it.
        plain = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
        run("docker/install.sh", ".", cwd=clone, env=plain | {"PIP_CONSTRAINT": str(ROOT / "requirements/dev.txt")})
        shutil.rmtree(clone / "src")
        (clone / "work").mkdir()
        run("chmod", "-R", "a-w", clone)
        run("chmod", "a+rx", scratch)
        (clone / "work").chmod(0o777)
        yield clone


def test_what_was_compiled_at_install_serves_a_user_who_can_write_nowhere(clone):
    assert run(clone / ".venv/bin/python", "-c", COMPILES, cwd=clone, env={"HOME": str(clone)}, **USER) == "0\n"


def test_that_user_drives_the_demo(clone):
    run(clone / ".venv/bin/trundle", "demo", cwd=(work := clone / "work"), env={"HOME": str(clone)}, **USER)
    summary = json.loads((work / "runs/demo/summary.json").read_text())
    assert (summary["delivered"], summary["collisions"], summary["left_walkable"], summary["wrong_poses"]) == (
        1,
        0,
        0,
        0,
    )
    assert summary["distance_m"] >= 200
    assert summary["closest_person_m"] < 1.5
    assert summary["planner_share"]["astar"] > 0 < summary["planner_share"]["dwa"]
    assert ",crossing," in (work / "runs/demo/commands.csv").read_text()
