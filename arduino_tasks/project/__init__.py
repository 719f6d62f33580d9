"""What a repository says: its sketches, their profiles, the settings and the matrix."""
