"""The noxfile that the command `arduino-tasks` gives to nox in place of the user's."""

from arduino_tasks.sessions import _command

_command.register_requested()
