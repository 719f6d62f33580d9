import pytest


def test_the_led_flashes_for_100_ms_each_second(sim):
    sim.run_for(1.5)
    on, off, on_again, _ = sim.edges("LED_BUILTIN")
    assert off.time - on.time == pytest.approx(0.100, abs=0.001)
    assert on_again.time - on.time == pytest.approx(1.000, abs=0.001)
