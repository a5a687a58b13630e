import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"


def example(page, language, index=0):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[index]


def trundle(*arguments, cwd=None):
    """Runs the command as a user would."""
    command = [sys.executable, "-m", "trundle", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def succeeds(*arguments):
    result = trundle(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout
