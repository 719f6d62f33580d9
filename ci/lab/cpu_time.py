"""Runs one of the toolchain's programs, and adds its CPU time to $LAB_CPU_LOG. The benchmark's floor is their sum."""

import os
import sys

if __name__ == "__main__":
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    with open(os.environ["LAB_CPU_LOG"], "a") as log:
        print(usage.ru_utime + usage.ru_stime, file=log)
    sys.exit(os.waitstatus_to_exitcode(status))
