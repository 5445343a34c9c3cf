"""Rolling and grouped fits answer Ctrl-C, and survive a lack of memory."""

import numpy as np
import pytest

import gramian as gm
from processes import run_python, sanitized

LONG_CALLS = {
    "keys": "gm.fit_groups(*[np.broadcast_to(1, 10**11)] * 3)",
    "sums of groups": "gm.fit_groups(*ones(10**8, 60), by=np.broadcast_to(1, 10**8))",
    "windows in lanes": "gm.fit_rolling(*ones(10**6, 60), 4000, ridge=1, stats=True)",
    "windows updated": "gm.fit_rolling(*ones(10**6, 60), 4000)",
    "windows singly": "gm.fit_rolling(*ones(10**5, 300), 4000, ridge=1)",
}


@pytest.mark.skipif(sanitized, reason="a sanitized kernel is many times slower")
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_is_answered_within_a_second(call):
    [delay] = run_python(f"""
        import signal, threading, time
        import numpy as np
        import gramian as gm
        signal.signal(signal.SIGINT, signal.default_int_handler)
        ones = lambda rows, columns: (np.broadcast_to(1, (rows, columns)), np.broadcast_to(1, rows))
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        start = time.perf_counter()
        try:
            {LONG_CALLS[call]}
        except KeyboardInterrupt:
            print(time.perf_counter() - start - 0.2)
    """)
    assert float(delay) < 1


@pytest.mark.skipif(sanitized, reason="the sanitizer aborts where an allocation is too large")
def test_a_result_too_large_is_a_memory_error():
    x = np.broadcast_to(1.0, 10**15)
    with pytest.raises(MemoryError):
        gm.fit_rolling(x, x, 10)
