"""A Windows Python under Wine, in which our wheel is installed and tested."""

import os
from pathlib import Path

HOME = Path(os.environ.get("ARDUINO_TASKS_WINE", Path.home() / ".cache" / "arduino-tasks-wine"))
PREFIX = HOME / "prefix"  # Wine's own folder, with the registry and the drives.
DRIVE_C = PREFIX / "drive_c"
PYTHON = DRIVE_C / "Python"
PYTHON_VERSION = "3.11"  # Later ones crash Wine 8, in `shutil.copy2` and in the WMI queries of `platform`.

ROOT = Path(__file__).resolve().parents[2]
