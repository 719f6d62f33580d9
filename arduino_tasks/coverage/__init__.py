"""Which of the user's lines ran, and what the sanitizers found: for firmware on the simulator or a host core."""
