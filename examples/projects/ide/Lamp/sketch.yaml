# No profile, so it builds with what the IDE or `arduino-cli core install arduino:avr` has installed.
default_fqbn: arduino:avr:uno
