import time
from concurrent.futures import ThreadPoolExecutor

import numba

from monitor.analysis import Analysis
from monitor.comparing.timing import kernel_clock
from monitor.observation import Observation


def analysis_with_a_new_kernel(own_seconds):
    """Like a tiled scene's, its kernel runs on other threads. Also gives each call's `seconds`."""
    kernel, calls = numba.njit(lambda value: value + 1), []

    def analyse():
        start = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(kernel, [1, 2]))
        compiled = not calls
        calls.append(own_seconds(compiled, time.perf_counter() - start))
        return Analysis("scored", Observation(None, None), calls[-1])

    return analyse, calls


def test_a_quick_analysis_that_compiled_is_timed_again_and_later_ones_are_not():
    analyse, calls = analysis_with_a_new_kernel(lambda compiled, _: 0.4 if compiled else 0.01)
    with kernel_clock() as clock:
        assert clock.leave_out(analyse).seconds == 0.01
        assert len(calls) == 2
        assert clock.leave_out(analyse).seconds == 0.01
        assert len(calls) == 3


def test_a_long_analysis_is_done_once_and_its_compiling_is_subtracted():
    analyse, calls = analysis_with_a_new_kernel(lambda _, elapsed: 60 + elapsed)
    with kernel_clock() as clock:
        seconds = clock.leave_out(analyse).seconds
    assert len(calls) == 1
    assert 60 <= seconds < calls[0]
