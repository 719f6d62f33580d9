"""What this repository needs to test and measure itself. None of it is installed for users."""
