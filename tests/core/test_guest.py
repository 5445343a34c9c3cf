"""Living in someone else's process: imports, signals, forks, threads and very long arrays."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gramian as gm
from processes import run_python, sanitized
from reference import assert_digits, exact_fit
from synthetic import problem


def test_importing_and_fitting_load_only_numpy():
    loaded = run_python("""
        import sys
        import numpy
        before = set(sys.modules)
        import gramian
        gramian.fit([0, 1, 2], [1, 3, 4]).bse
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """)
    assert set(loaded) - sys.stdlib_module_names - {"numpy"} == {"gramian"}


def test_the_environment_forces_a_simd_target(simd):
    code = "from gramian import _core; print(_core.simd_target())"
    assert run_python(code, GRAMIAN_SIMD=simd) == [simd]


def test_an_unknown_simd_target_fails_the_import_with_the_choices():
    code = """
        try:
            import gramian
        except ImportError as error:
            print(error)
    """
    message = " ".join(run_python(code, GRAMIAN_SIMD="mmx"))
    assert all(name in message for name in ["mmx", *gm._core.simd_targets()])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_after_use():
    code = """
        import os, signal
        import numpy as np
        import gramian as gm
        x, y = np.random.default_rng(0).random((2, 2_000_000))
        before = gm.fit(x, y, threads=4).params
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(int((gm.fit(x, y, threads=4).params != before).any()))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(code) == ["0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_effects_paths_and_panels_give_the_same_bits_after_a_fork_and_on_one_thread():
    code = """
        import os, signal
        import numpy as np
        import gramian as gm
        rng = np.random.default_rng(0)
        X, (y, z) = rng.random((200_000, 3)), rng.random((2, 200_000))
        a, b = rng.integers(500, size=(2, 200_000))
        def figures(threads):
            found = [
                gm.fit(X, y, absorb=[a, b], cluster=[a, b], threads=threads).bse,
                gm.fit(X, y, endog=y * z, instruments=z, cov="HC1", threads=threads).bse,
                gm.fit_path(X, y, threads=threads).cv_mean,
                gm.fit_rolling(X, y, window=50, by=a, threads=threads).params,
            ]
            return [values.tobytes() for values in found]
        before = figures(4)
        if (child := os.fork()) == 0:
            signal.alarm(50)
            os._exit(int(figures(4) != before))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), figures(1) == before)
    """
    assert run_python(code) == ["0", "True"]


def test_python_threads_share_the_library_and_a_fit(rng):
    problems = [problem(rng, 50_001, 1 + k, condition=10**k) for k in range(8)]
    shared = gm.fit(*problems[3])

    def work(data):
        fit = gm.fit(*data)
        return np.hstack([shared.bse, fit.params, fit.bse, fit.predict(data[0])]).tobytes()

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, problems * 4))
    assert results == [work(data) for data in problems] * 4


def interrupt_a_long_fit(columns=1, threads=None, **environment):
    """Seconds from Ctrl-C to KeyboardInterrupt, and how many cores the fit kept busy.

    The signal comes from a Python thread, which can only run if the fit has released the GIL.
    """
    code = f"""
        import signal, threading, time
        import numpy as np
        import gramian as gm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.broadcast_to(np.arange({columns}.0), (10**11, {columns}))
        y = np.broadcast_to(1.0, len(X))
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        start, cpu = time.perf_counter(), time.process_time()
        try:
            gm.fit(X, y, threads={threads})
        except KeyboardInterrupt:
            elapsed = time.perf_counter() - start
            print(elapsed - 0.3, (time.process_time() - cpu) / elapsed)
        assert list(gm.fit([0, 1, 2], [1, 3, 5]).params) == [1, 2]
    """
    delay, cores = run_python(code, OPENBLAS_NUM_THREADS="1", **environment)
    return float(delay), float(cores)


@pytest.mark.skipif(sanitized, reason="a sanitized kernel is many times slower")
@pytest.mark.parametrize(("columns", "threads"), [(1, 1), (1, 4), (500, 2)])
def test_ctrl_c_is_answered_within_a_second(columns, threads):
    delay, _ = interrupt_a_long_fit(columns, threads)
    assert delay < 1


@pytest.mark.parametrize("limit", [{"threads": 1}, {"OMP_NUM_THREADS": "1"}], ids=str)
def test_a_limit_of_one_thread_is_respected(limit):
    _, cores = interrupt_a_long_fit(**limit)
    assert cores < 1.1


@pytest.mark.skipif(sanitized, reason="too slow under the sanitizers")
def test_more_rows_than_32_bits_can_count():
    """Zero pages that are never written take no memory, so only the last rows cost any."""
    zeros, tail = 2**31 + 5, np.array([0, 3, 1, 4, 1, 5, 9, 2, 6], np.int8)
    series = np.zeros(zeros + len(tail), np.int8)
    series[zeros:] = tail
    fit = gm.fit(series[:-1], series[1:])
    counts = np.array([zeros] + [1] * (len(tail) - 1))
    exact = exact_fit(np.insert(tail[:-1], 0, 0), tail, weights=counts, weight_kind="frequency")
    assert fit.nobs == len(series) - 1
    assert_digits(fit, exact)
