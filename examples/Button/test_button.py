BUTTON = 2
LED = 13


def bounce(sim, level):
    """The contacts chatter for 5 ms, and then stay at this level."""
    for each in (level, not level, level, not level, level):
        sim.write_pin(BUTTON, each)
        sim.run_for(0.001)
    sim.run_for(0.05)


def test_a_bouncing_press_counts_once(sim):
    sim.run_for(0.1)
    bounce(sim, False)
    bounce(sim, True)
    assert [edge.level for edge in sim.edges(LED)] == [True]


def test_a_glitch_does_not_count(sim):
    sim.run_for(0.1)
    sim.write_pin(BUTTON, False)
    sim.run_for(0.015)
    sim.write_pin(BUTTON, True)
    sim.run_for(0.1)
    assert not sim.read_pin(LED)
