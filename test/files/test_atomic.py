import signal
import subprocess
import sys

import pytest

from trundle.errors import InputError
from trundle.files.atomic import replacing_file, replacing_folder


def write(target, kind="map", **files):
    with replacing_folder(target, kind) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != ".trundle"}


def test_an_earlier_output_is_replaced_and_the_users_files_stay(tmp_path):
    write(tmp_path / "out", tile="old", stale="old")
    (tmp_path / "out/notes").write_text("mine")
    (tmp_path / "out/extra").write_text("mine too")
    write(tmp_path / "out", tile="new", extra="ours")
    assert contents(tmp_path / "out") == {"tile": "new", "extra": "ours", "notes": "mine", "yours-extra": "mine too"}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_killed_write_leaves_the_old_output_and_the_next_write_tidies_up(tmp_path):
    write(tmp_path / "out", tile="old")
    code = (
        "import os, pathlib; from trundle.files.atomic import replacing_folder\n"
        "with replacing_folder(pathlib.Path('out'), 'map') as f:\n"
        "    (f / 'tile').write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False).returncode == -signal.SIGKILL
    assert contents(tmp_path / "out") == {"tile": "old"}
    write(tmp_path / "out", tile="new")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_what_is_not_ours_is_refused(tmp_path):
    (tmp_path / "thesis").write_text("years of work")
    write(tmp_path / "run", "run", report="")
    for target, message in [
        (tmp_path, "did not make it"),
        (tmp_path / "thesis", "did not make it"),
        (tmp_path / "run", "holds a run"),
    ]:
        with pytest.raises(InputError, match=message):
            write(target, tile="new")
    assert (tmp_path / "thesis").read_text() == "years of work"


def test_an_output_may_not_replace_its_own_input(tmp_path):
    write(tmp_path / "run", "run", bag="data")
    with (
        pytest.raises(InputError, match="its own input"),
        replacing_folder(tmp_path / "run", "run", [tmp_path / "run/bag"]),
    ):
        pass
    with pytest.raises(InputError, match="its own input"), replacing_file(tmp_path / "run/bag", [tmp_path / "run"]):
        pass


def test_two_writers_do_not_mix(tmp_path):
    with replacing_folder(tmp_path / "out", "map") as folder:
        (folder / "tile").write_text("first")
        with pytest.raises(InputError, match="Another command is writing"):
            write(tmp_path / "out", tile="second")
    assert contents(tmp_path / "out") == {"tile": "first"}
