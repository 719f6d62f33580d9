def test_board_answers(dut):
    # What is written while the board is still starting is lost, so ask until it answers.
    dut.wait_ready("?", "ready")
