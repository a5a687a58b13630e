"""Past a limit a command refuses quickly, and a full disk loses nothing."""

import resource
import signal
import struct
import subprocess
import sys
import zlib

import pytest

from support import succeeds
from trundle.bags import writer


def limited(kind, limit, *arguments):
    def cap():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(kind, (limit, limit))

    command = [sys.executable, "-m", "trundle", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False, timeout=300)


def png_header(width, height):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


@pytest.fixture(scope="module")
def huge(tmp_path_factory, town):
    folder = tmp_path_factory.mktemp("huge")
    (folder / "picture.png").write_bytes(png_header(60_000, 60_000))
    (folder / "deep.yaml").write_text("robot: " + "[" * 5000 + "]" * 5000)
    (folder / "bomb.yaml").write_text(
        "a0: &a0 [x]\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]\n" for k in range(12))
    )
    (folder / "long.yaml").write_text("# padding\n" * 200_000)
    scan = town.drive([(6, 2.4, 0)] * 6).scans[0]
    with writer.BagWriter(folder / "bag") as bag:
        bag._mount("lidar", scan.T_base_lidar, 0)
        message = writer._cloud(scan)
        message.width = message.height = 2**31
        bag.write_message("/points", message, 0)
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "segment {}/picture.png --model district",
        "demo --config {}/deep.yaml",
        "demo --config {}/bomb.yaml",
        "demo --config {}/long.yaml",
        "map build {}/bag",
    ],
)
def test_past_a_limit_it_refuses_within_a_memory_cap(huge, tmp_path, command):
    result = limited(resource.RLIMIT_DATA, 2**30, *command.format(huge).split(), "-o", tmp_path / "out")
    assert (result.returncode, "over the limit" in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_a_full_disk_leaves_the_earlier_run_and_map_whole(tmp_path):
    (tmp_path / "s.yaml").write_text("district: {seed: 3, block_m: [44, 34]}\nstart: [6, 2.4, 0]\ngoal: [8, 2.4]\n")
    run = ["sim", tmp_path / "s.yaml", "--record", "-o", tmp_path / "run"]
    build = ["map", "build", tmp_path / "run/bag", "--poses", tmp_path / "run/ground_truth.tum", "-o", tmp_path / "map"]
    for command in (run, build):
        succeeds(*command)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for command in (run, build):
        result = limited(resource.RLIMIT_FSIZE, 20_000, *command)
        assert (result.returncode, "free space" in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
