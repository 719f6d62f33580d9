import pytest


@pytest.mark.parametrize(("digit", "answer"), [("4", b"even"), ("7", b"odd")])
def test_parity(dut, digit, answer):
    dut.write(digit)
    assert dut.expect("even|odd")[0] == answer
