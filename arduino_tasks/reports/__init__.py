"""Shows results: in a terminal, as JSON and as JUnit XML."""
