import shutil
import subprocess
import sys

from support import ROOT

CALLER = """
from package.callee import gain
from package.jit import kernel

@kernel
def scaled(x):
    return gain() * x
"""
CALLEE = "from package.jit import inner_kernel\n\n@inner_kernel\ndef gain():\n    return {}\n"
PROGRAM = "from package.caller import scaled; print(scaled(10), sum(scaled.stats.cache_hits.values()))"


def test_a_kernel_is_cached_until_a_file_that_it_calls_into_changes(tmp_path):
    (package := tmp_path / "package").mkdir()
    shutil.copy(ROOT / "src/trundle/jit.py", package)
    (package / "caller.py").write_text(CALLER)

    def result_and_hits(gain):
        (package / "callee.py").write_text(CALLEE.format(gain))
        return subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=tmp_path, text=True).split()

    assert [result_and_hits(gain) for gain in (2, 2, 3)] == [["20", "0"], ["20", "1"], ["30", "0"]]


def test_a_cache_that_names_a_class_which_has_gone_is_ignored(tmp_path):
    (package := tmp_path / "package").mkdir()
    shutil.copy(ROOT / "src/trundle/jit.py", package)
    (package / "first.py").write_text(
        "from package.jit import kernel\n\n@kernel\ndef first(pair):\n    return pair[0]\n"
    )
    for name in ("Old", "New"):
        (package / "pairs.py").write_text(f"from collections import namedtuple\n{name} = namedtuple('{name}', 'a b')\n")
        program = f"from package.first import first; from package.pairs import {name}; print(first({name}(4, 5)))"
        assert subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, text=True) == "4\n"
