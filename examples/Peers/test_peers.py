def test_alarm_follows_the_sensor(dut, peers):
    dut.expect_exact("started")
    # Real boards would be wired together. Here the test carries the reading across.
    reading = peers["sensor"].expect(r"reading=(\d+)")[1]
    dut.write(reading + b"\n")
    dut.expect_exact("alarm")
