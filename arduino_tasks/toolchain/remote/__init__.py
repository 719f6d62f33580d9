"""Libraries from git and from archives, which arduino-cli cannot install for a profile."""
