import subprocess
import sys

import pytest

from support import ROOT
from trundle.errors import InputError
from trundle.files.documents import dump_document
from trundle.files.text import parse_numbers
from trundle.files.tum import format_row, read_tum
from trundle.settings import Settings, load_settings


def saved(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        "robot:\n  max_speed_mps: 1.2\n",
        "\ufeffrobot:\r\n  max_speed_mps: 1.2  # slow\r\n",
        "---\nrobot: {max_speed_mps: '1.2'}\nsensors:\n  # lidar_topic: /points\n",
        "robot:\n    max_speed_mps: 12e-1",
    ],
)
def test_settings_as_people_save_them(tmp_path, text):
    assert load_settings(saved(tmp_path, text)).robot.max_speed_mps == 1.2


def test_an_empty_file_the_shipped_example_and_a_runs_own_settings_load(tmp_path):
    for text in ("", (ROOT / "config/robot.yaml").read_text(), dump_document(Settings())):
        assert load_settings(saved(tmp_path, text)) == Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("robot: {max_sped_mps: 1}", "'robot.max_sped_mps'. Did you mean 'robot.max_speed_mps'"),
        ("max_speed_mps: 1", "Did you mean 'robot.max_speed_mps'"),
        ("localisation: {}", "Did you mean 'localization'"),
        ("robot: {max_speed_mps: 15}", "'robot.max_speed_mps' is '15': it should be less than or equal to 4.17"),
        ("robot: {width_m: .nan}", "finite"),
        ("robot:\n  width_m: 0,6", "'robot.width_m' is '0,6'"),
        ("robot:\n  width_m: yes", "'robot.width_m'"),
        ("robot:\n  width_m: true", "'robot.width_m'"),
        ("robot:\n  width_m: 0.5\n  width_m: 0.6", "line 3.*duplicate key"),
        ("robot:\n\twidth_m: 0.5", "line 2"),
        ("- robot", "should hold 'key: value' lines"),
        ("robot: !!python/object/apply:os.getcwd []", "constructor"),
        ("robot: {}".encode("utf-16"), "not UTF-8"),
        ("[" * 5000, "limit of 20 levels"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{k}: &a{k} [*a{k - 1}, *a{k - 1}]\n" for k in range(1, 60)), "200,000 values"),
        ("#" * 2**21, "limit of 1 MB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_settings_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_settings(saved(tmp_path, text))


def test_the_settings_page_is_up_to_date():
    page = subprocess.check_output([sys.executable, ROOT / "tools/settings_page.py"], text=True)
    assert page == (ROOT / "docs/settings.md").read_text(), "run `make docs`"


ROW = "1357847253.145144001 388096.100000 2.000000 3.000000 0.000000000 0.000000000 0.600000000 0.800000000\n"


@pytest.mark.parametrize(
    "text",
    [
        ROW,
        "\ufeff# t x y z qx qy qz qw\r\n\r\n" + ROW.replace("\n", " # first\r\n"),
        "timestamp,tx,ty,tz,qx,qy,qz,qw\n" + ROW.replace(" ", ", "),
        ROW.replace(" ", "\t") * 2,
        '"' + ROW.strip().replace(" ", '";"') + '"',
        "1.357847253145144001e9 3.880961e5 2 3 0 0 .6 .8",
    ],
)
def test_poses_as_people_save_them_keep_every_nanosecond(tmp_path, text):
    track = read_tum(saved(tmp_path, text))
    assert list(map(format_row, track.stamps_ns, track.poses)) == [ROW]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROW + "1 2 3\n", "line 2: found 3 values"),
        (ROW.replace(".", ","), "decimal mark"),
        ("1 0 0 0 0 0 0 0", "quaternion has length 0"),
        ("1 nan 0 0 0 0 0 1", "not finite"),
        ("1357847253145144001 0 0 0 0 0 0 1", "not in seconds"),
        ("t x y z qw qx qy qz\n" + ROW, "another order"),
        ("# timestamp tx ty tz qw qx qy qz\n" + ROW, "another order"),
        (ROW + "#REF!,0,0,0,0,0,0,1", "line 2: its stamp is a spreadsheet's error"),
        ("# nothing\n", "holds no poses"),
    ],
)
def test_bad_poses_name_the_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_tum(saved(tmp_path, text))


@pytest.mark.parametrize("text", ["-1,2.5", "-1, 2.5", "(-1, 2.5)", "-1 2.5", "\u22121,2.5"])
def test_numbers_as_people_type_them(text):
    assert parse_numbers(text, "--goal", "x,y") == [-1, 2.5]
