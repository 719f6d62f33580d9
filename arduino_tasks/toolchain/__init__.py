"""The one door to arduino-cli: processes, installs, indexes and uploads."""
