"""What is known of the sessions as soon as the noxfile is loaded."""

import time

SUMMARIES = {
    "boards": "Show the listed boards, add those that are plugged in, or hold one.",
    "build": "Compile every sketch with every profile, in parallel.",
    "cell": "Compile one sketch with one profile.",
    "ci_plan": "Print the jobs for GitHub Actions or GitLab, or merge their reports.",
    "clean_caches": "Remove build output and, on request, test results and caches.",
    "doctor": "Check the toolchain, the pins, the ports and the disk, and say how to fix what is wrong.",
    "hw": "Build, then test on boards. Other arguments go to pytest.",
    "init": "Write the files that a repository needs to start. It overwrites nothing.",
    "matrix": "List the cells: each sketch with each of its profiles.",
    "pins": "List, check or change the versions of platforms and libraries.",
    "sizes": "Show flash, RAM and warnings, compare them with other versions, and check budgets.",
    "update_index": "Refresh arduino-cli's package and library indexes.",
}
LOADED_AT = time.time()  # `--clean` counts from here, so that `build` and `hw` in one run compile once.
