import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"


def trundle(*arguments, cwd=None):
    """Runs the command as a user would."""
    command = [sys.executable, "-m", "trundle", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def succeeds(*arguments):
    result = trundle(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout
