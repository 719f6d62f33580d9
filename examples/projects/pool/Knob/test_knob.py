import pytest


@pytest.mark.needs("potentiometer")
def test_only_the_tagged_board_will_do(dut):
    assert int(dut.expect(r"(\d+)\r")[1]) < 1024
