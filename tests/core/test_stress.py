"""Every kind of call after a fork, among Python threads, under Ctrl-C and short of memory."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gramian as gm
import workloads
from processes import needs_posix, run_python, sanitized

CHILD = {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and caps memory")
unsanitized = pytest.mark.skipif(sanitized, reason="the sanitizers are slow and take much memory")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@unsanitized
def test_fork_while_other_threads_are_fitting():
    code = """
        import os, signal, threading
        import workloads
        before, done = workloads.results(), threading.Event()
        def keep_busy():
            while not done.is_set():
                workloads.results()
        threading.Thread(target=keep_busy).start()
        for _ in range(3):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(workloads.results() != before)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        done.set()
    """
    assert run_python(code, **CHILD) == ["0"] * 3


def test_eight_python_threads_get_the_same_bits():
    with ThreadPoolExecutor(8) as pool:
        results = [pool.submit(workloads.results) for _ in range(8)]
    assert [result.result() for result in results] == [workloads.results()] * 8


@unsanitized
def test_python_can_end_during_a_call_on_a_daemon_thread():
    code = """
        import sys, threading, time
        import numpy as np
        import gramian as gm
        x = np.broadcast_to(1.0, 10**12)
        threading.Thread(target=gm.fit, args=(x, x), daemon=True).start()
        def keep_fitting():
            while True:
                gm.fit(x[: 10**5], x[: 10**5], ridge=1)
        threading.Thread(target=keep_fitting, daemon=True).start()
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)
        sys.modules["lingers"] = Slow()
        time.sleep(0.1)
        print("ended")
    """
    assert run_python(code, **CHILD) == ["ended"]


# Each call is stopped after `seconds`. Until then a timer's handler records the longest wait for
# its turn, in the calling thread's own time so that a busy machine does not count.
WAITS = """
import signal, time, warnings
import numpy as np
import gramian as gm
from gramian._inference.covariance import Cov, Regression, sandwiches
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
def endless(*tail, rows=10**11):
    return np.broadcast_to(rng.random(tail), (rows, *tail))
def longest_wait(call, seconds):
    turns, deadline = [time.thread_time()], [time.thread_time() + seconds]
    def take_turn(*_):
        turns.append(time.thread_time())
        if deadline and turns[-1] > deadline[0]:
            deadline.clear()
            raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, take_turn)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        call()
        deadline.clear()
    except KeyboardInterrupt:
        pass
    signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*turns, time.thread_time()]).max()
"""
ENDLESS = [
    "gm.polyfit(endless(), endless(), 5)",
    "gm.Accumulator().update(endless(9), endless())",
    "gm.Accumulator(halflife=1e6).update(endless(9), endless(), endless())",
    "gm.fit_groups(*[endless(rows=10**7)] * 2, np.broadcast_to('x' * 500, 10**7))",
    "fit.summary(endless(200), endless())",
    "fit.predict_interval(endless(200, rows=10**7))",
    "fit.plot(endless(200), endless())",
    *(
        f"sandwiches(*model, fit._schema.source(endless(200), endless()), Cov{cov}, 0)"
        for cov in [("HC1",), ("HC3",), ("HAC", 50)]
    ),
    "sandwiches(*model, fit._schema.source(endless(200, rows=10**8), endless(rows=10**8), "
    "cluster=np.broadcast_to(1, 10**8)), Cov('cluster'), 0)",
]
WIDE = [
    "gm.fit(X, y).bse",
    "gm.fit(X[:1900], y[:1900])",
    "gm.fit(X[:300].repeat(2, axis=0), y[:600])",
    "fit.condition_number",
    "fit.cov_params()",
    "gm.fit(X, y, cov='HC1').fvalue",
]


@unsanitized
@pytest.mark.parametrize(
    ("shape", "calls", "seconds"),
    [((500, 200), ENDLESS, 0.1), ((4500, 2000), WIDE, 1)],
    ids=["long", "wide"],
)
@needs_posix
def test_ctrl_c_never_waits_a_second(shape, calls, seconds):
    code = f"{WAITS}\nX, y = rng.random({shape}), rng.random({shape[0]})\nfit = gm.fit(X, y)\n"
    code += "model = [Regression(fit._solution)], fit._schema\n"
    code += "".join(f"print(longest_wait(lambda: {call}, {seconds}))\n" for call in calls)
    waits = dict(zip(calls, map(float, run_python(code, **CHILD)), strict=True))
    assert {call: wait for call, wait in waits.items() if wait >= 1} == {}


@needs_linux
@unsanitized
def test_a_memory_cap_gives_the_answer_or_a_memory_error():
    """The caps leave room for nothing, for no thread, for just a thread's stack, and for all."""
    code = """
        import hashlib, os, resource
        import scipy.special
        from workloads import CALLS

        def outcome(call, room):
            if (child := os.fork()) == 0:
                with open("/proc/self/statm") as file:
                    size = int(file.read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (size + room * 1024, -1))
                try:
                    os._exit(hashlib.sha256(call().tobytes()).digest()[0] % 100)
                except MemoryError:
                    os._exit(100)
                except BaseException:
                    os._exit(101)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        stack = resource.getrlimit(resource.RLIMIT_STACK)[0] // 1024
        rooms = [0, 300, 1000, 4000, *range(stack, stack + 360, 24), 3 * stack]
        for name, call in CALLS.items():
            answer = outcome(call, 10**7)
            if others := {outcome(call, room) for room in rooms} - {answer, 100}:
                print(name, others)
            print(0 <= answer < 100)
    """
    assert run_python(code, **CHILD) == ["True"] * len(workloads.CALLS)


@needs_linux
@unsanitized
def test_threads_that_cannot_start_leave_the_work_to_the_caller():
    code = """
        import ctypes, threading
        import workloads
        libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
        before = workloads.results()
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2**60))
        libc.pthread_setattr_default_np(attributes)
        try:
            threading.Thread().start()
        except RuntimeError:
            print(workloads.results() == before)
    """
    assert run_python(code, **CHILD) == ["True"]


@unsanitized
def test_groups_and_second_passes_count_past_32_bits():
    """Zero pages that are never written take no memory, so only the last rows cost any."""
    rows, tail = 2**31 + 100, np.array([3, 1, 4, 1, 5, 9, 2, 6], np.int8)
    y, by = np.zeros((2, rows), np.int8)
    y[-8:], by[-8:] = tail, 1
    none = np.empty((rows, 0))
    groups = gm.fit_groups(none, y, by)
    assert groups.nobs.tolist() == [rows - 8, 8]
    assert groups.intercept.tolist() == [0, tail.mean()]
    fit = gm.Accumulator().update(none, y).fit()
    steps = np.square(np.diff(tail, prepend=0)).sum()
    assert fit.nobs == rows
    assert fit.diagnostics(none, y).durbin_watson == pytest.approx(steps / fit.ssr, 1e-9)
