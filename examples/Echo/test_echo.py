def test_doubles(dut):
    dut.expect_exact("started")
    dut.write("21")
    assert int(dut.expect(r"double=(\d+)")[1]) == 42


def test_starts_again_after_a_reset(dut):
    dut.expect_exact("started")
    dut.reset()
    dut.expect_exact("started")
