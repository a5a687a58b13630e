from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from support.kernels import compiled_while_driving


def test_no_kernel_is_compiled_once_the_robot_may_move(town):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        assert fresh.submit(compiled_while_driving, town.store.folder).result() == ({"dwa", "astar", "informed"}, set())
