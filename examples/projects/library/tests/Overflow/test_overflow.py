def test_the_sum_may_exceed_an_int(dut):
    assert dut.expect(r"(-?\d+)\r")[1] == b"31000"
