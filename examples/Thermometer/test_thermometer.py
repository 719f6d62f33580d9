SENSOR = 0x48


def test_it_follows_the_temperature(sim, dut):
    registers = bytearray([21, 0])
    sim.attach_i2c(SENSOR, registers)
    dut.expect_exact("21 C")
    registers[0] = 256 - 5
    dut.expect_exact("-5 C")


class LooseSensor:
    ready = True  # While this is false, the sensor does not acknowledge its address.

    def write(self, data):
        assert data == b"\0"

    def read(self):
        return [30]


def test_it_recovers_from_a_loose_wire(sim, dut):
    sensor = LooseSensor()
    sim.attach_i2c(SENSOR, sensor)
    dut.expect_exact("30 C")
    sensor.ready = False
    dut.expect_exact("sensor missing")
    sensor.ready = True
    dut.expect_exact("30 C")
