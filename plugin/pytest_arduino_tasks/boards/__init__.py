"""The boards of a test module, from the build to the `dut` that a test talks to."""
