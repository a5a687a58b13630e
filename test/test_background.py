import os
import time
from concurrent.futures import CancelledError
from contextlib import closing
from functools import partial

import pytest

from trundle.background import ModelledWorker, ProcessWorker


def test_a_modelled_result_is_withheld_until_its_latency_has_passed():
    worker = ModelledWorker(lambda result: result)
    job = worker.submit(lambda: 0.5, 10**9)
    assert not job.done(9 * 10**9)
    worker.run_waiting()
    assert (job.done(1_499_999_999), job.done(1_500_000_000)) == (False, True)


def test_work_that_hangs_or_crashes_is_cancelled_and_the_next_job_runs_in_a_new_process():
    with closing(ProcessWorker()) as worker:
        worker.deadline_s, pids = 3.0, {os.getpid()}
        for work in (partial(time.sleep, 600), partial(os._exit, 1)):
            pids.add(worker.submit(os.getpid, 0).future.result(30))
            with pytest.raises(CancelledError):
                worker.submit(work, 0).future.result(30)
        assert len(pids | {worker.submit(os.getpid, 0).future.result(30)}) == 4
        with pytest.raises(ValueError, match="invalid literal"):
            worker.submit(partial(int, "x"), 0).future.result(30)
