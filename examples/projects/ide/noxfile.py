from arduino_tasks.sessions import build, hw  # noqa: F401
