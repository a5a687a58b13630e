import os
import time
from concurrent.futures import wait
from contextlib import closing
from functools import partial

from trundle.background import ModelledWorker, ProcessWorker


def test_a_modelled_result_is_withheld_until_its_latency_has_passed():
    worker = ModelledWorker(lambda result: result)
    job = worker.submit(lambda: 0.5, 10**9)
    assert not job.done(9 * 10**9)
    worker.run_waiting()
    assert (job.done(1_499_999_999), job.done(1_500_000_000)) == (False, True)


def test_work_that_hangs_is_killed_and_the_next_job_runs_in_a_new_process():
    with closing(ProcessWorker(3.0, int)) as worker:
        worker.wait_until_warm()
        first = worker.submit(os.getpid, 0).future.result(30)
        hung = worker.submit(partial(time.sleep, 600), 0)
        while not hung.done(0):
            wait([hung.future], 0.1)
        assert hung.future.cancelled()
        worker.wait_until_warm()
        assert worker.submit(os.getpid, 0).future.result(30) not in (first, os.getpid())
