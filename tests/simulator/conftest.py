collect_ignore = ["sketches"]  # Their tests run in a pytest of their own, on simulated boards.
