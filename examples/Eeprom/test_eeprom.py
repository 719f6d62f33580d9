"""A module's tests run in order on one board, so each of these finds what the one before it left."""

import pytest


@pytest.fixture
def uploaded_again(arduino_cli_upload, arduino_cli_flasher):
    """Name it before `dut`, which opens the port."""
    arduino_cli_flasher.upload()


def test_storing(dut):
    dut.wait_ready("s", "kept=42")


def test_it_survives_an_upload(uploaded_again, dut):
    dut.wait_ready("?", "kept=42")


def test_erasing(dut):
    dut.wait_ready("e", "kept=255")
