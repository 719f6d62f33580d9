def test_the_flag_is_defined(dut):
    assert dut.expect(r"sensor=(\w+)\r")[1] == b"fake"
