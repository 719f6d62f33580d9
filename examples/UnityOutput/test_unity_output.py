def test_cases_on_the_board(dut):
    dut.expect_unity_test_output()
