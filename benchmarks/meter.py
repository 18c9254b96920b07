"""usage: meter.py COMMAND...

Runs the command and prints, as JSON, what it cost. On Linux that includes the supervisors which it detached.
This is a small program of its own, because a process's peak memory starts at that of its parent.
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress

SET_CHILD_SUBREAPER = 36
MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3

if sys.platform == "linux":
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
elapsed = time.perf_counter() - started
with suppress(ChildProcessError):
    while True:
        os.wait()
used = resource.getrusage(resource.RUSAGE_CHILDREN)
cpu = used.ru_utime + used.ru_stime
print(json.dumps({"ms": elapsed * 1000, "cpu_ms": cpu * 1000, "megabytes": used.ru_maxrss / MAXRSS_PER_MEGABYTE}))
sys.exit(code)
