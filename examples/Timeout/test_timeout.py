import pytest

MOTION = 2
HEATER = 8


def test_the_heater_goes_off_an_hour_after_the_last_motion(sim):
    sim.write_pin(MOTION, True)
    sim.run_for(10)
    sim.write_pin(MOTION, False)
    sim.run_for(3601)
    _on, off = sim.edges(HEATER)
    assert off.time == pytest.approx(10 + 3600, abs=0.2)
