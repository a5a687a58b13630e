import os
import shutil
import tempfile

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest

from support import DATA, worlds
from support.yard import make_yard

LONG = (
    "cli/test_install",
    "adapting_learns",
    "training/test_sets",
    "every_way_is_rehearsed",
    "interrupted_campaign",
    "sim/test_hazards",
    "sim/test_roads",
    "test_real_drives",
    "district_from_openstreetmap",
    "ros/test_operating",
    "ros/test_fleet",
    "ros/test_replay_launch",
    "ros/test_camera_nodes",
    "ros/test_same_stages",
    "ros/test_nodes",
)


def pytest_configure(config):
    """Maps are made in a cache of this run's own, which the workers inherit and share."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        cache = tempfile.TemporaryDirectory(prefix="trundle-test-")
        config.add_cleanup(cache.cleanup)
        os.environ["XDG_CACHE_HOME"] = cache.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one at the end."""
    for item in (item for item in items if any(part in item.nodeid for part in LONG)):
        item.add_marker("long")
    longest = ("ros/test_operating", "cli/test_install", "test_real_drives", "ros/", "sim/", "mapping/")
    items.sort(key=lambda item: next((k for k, part in enumerate(longest) if part in item.nodeid), len(longest)))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return DATA


@pytest.fixture(scope="session")
def town():
    return worlds.town()


@pytest.fixture(scope="session")
def yard_made(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("yard")) / "map", make_yard(folder)


@pytest.fixture
def yard(yard_made, tmp_path):
    return shutil.copytree(yard_made[0], tmp_path / "yard")
