import signal
import subprocess
import sys
from pathlib import Path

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


@pytest.mark.parametrize("is_of_0_1_0", [False, True])
def test_users_files_in_subfolders_and_the_outputs_mode_are_kept(tmp_path, is_of_0_1_0):
    def tiles(*names):
        with replacing_folder(tmp_path / "out", "map") as folder:
            (folder / "tiles").mkdir()
            for name in names:
                (folder / "tiles" / name).write_text("ours")

    tiles("0_0.npz", "-1_12.npz")
    if is_of_0_1_0:
        (tmp_path / "out/.trundle").write_text('{"kind": "map", "entries": ["tiles"]}')
    (tmp_path / "out/tiles/notes.txt").write_text("mine")
    (tmp_path / "out").chmod(0o700)
    tiles("0_0.npz")
    assert contents(tmp_path / "out/tiles") == {"0_0.npz": "ours", "notes.txt": "mine"}
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700


def test_an_edit_that_is_made_while_its_folder_is_rebuilt_is_not_lost(tmp_path):
    write(target := tmp_path / "out", tile="old")
    (target / "ways").write_text("old")
    with replacing_folder(target, "map", set_aside=["ways"], copied=[target / "ways"]) as folder:
        (folder / "tile").write_text("new")
        with replacing_file(target / "ways", is_an_edit=True) as staged:
            staged.write_text("edited")
    assert contents(target) == {"tile": "new", "ways": "edited"}


def test_the_current_folder_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="the current folder"):
        write(Path())
