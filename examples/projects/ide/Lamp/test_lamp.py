def test_it_starts_lit(dut):
    dut.expect_exact("lamp on")
