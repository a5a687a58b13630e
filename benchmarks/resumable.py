"""Long benchmarks of many closed-loop runs, which go on from the file that they write."""

import argparse
import json
import logging
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import SCRATCH


def spans(text):
    parts = [part.partition("-") for part in text.split(",")]
    if not (found := [each for first, _, last in parts for each in range(int(first), int(last or first) + 1)]):
        raise ValueError(text)
    return found


def among(known):
    def names(text):
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"no {', '.join(unknown)}; choose from {', '.join(known)}")
        return text.split(",")

    return names


def parser(description, name):
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    made.add_argument("--out", type=Path, default=SCRATCH / f"{name}.jsonl", help="runs in it are not made again")
    return made


def as_a_command(main):
    logging.getLogger("trundle").setLevel(logging.ERROR)
    sys.exit(main(sys.argv[1:]))


def finished(path, keys):
    """A line that was cut short is dropped from the file."""
    text = path.read_text() if path.exists() else ""
    whole = text[: text.rfind("\n") + 1]
    runs = {tuple(run[key] for key in keys): run for run in map(json.loads, whole.splitlines())}
    if whole != text:
        os.truncate(path, len(whole.encode()))
    return runs


def run_all(trial, keys, cases, asked):
    """Each case's run, with the case's values under `keys`. A trial gives a list of what was `wrong`."""
    runs = finished(asked.out, keys)
    waiting = [case for case in cases if case not in runs]
    with asked.out.open("a") as out, ExitStack() as resources:
        each = map
        if asked.workers > 1:
            pool = ProcessPoolExecutor(asked.workers)
            resources.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        made = each(trial, *([case[k] for case in waiting] for k in range(len(keys))))
        for case in cases:
            if case not in runs:
                runs[case] = dict(zip(keys, case, strict=True)) | next(made)
                print(json.dumps(runs[case]), file=out, flush=True)
            if runs[case]["wrong"]:
                print(*case, f"FAILED: {'; '.join(runs[case]['wrong'])}", file=sys.stderr, flush=True)
    return [runs[case] for case in cases]
