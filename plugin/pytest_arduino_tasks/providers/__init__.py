"""The work behind the fixtures."""
