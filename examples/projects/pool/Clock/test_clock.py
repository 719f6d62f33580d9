def test_any_board_will_do(dut):
    assert 495 < int(dut.expect(r"(\d+)\r")[1]) < 505
