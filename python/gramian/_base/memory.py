"""The size of this machine's memory."""

import ctypes
import os
import sys


def physical_memory() -> int:
    """In bytes."""
    if sys.platform == "win32":
        # MEMORYSTATUSEX is eight words. The first holds its size, and the second gets the total.
        status = (ctypes.c_uint64 * 8)(64)
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return status[1]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
