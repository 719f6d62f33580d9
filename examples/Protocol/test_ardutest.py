def test_cases_on_the_board(arduino_test):
    arduino_test.run()
    assert arduino_test.metrics["delay_waits"]["ms"][0] < 25
