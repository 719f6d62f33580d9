"""What a run leaves behind. All of it is made from test reports, so it works the same under pytest-xdist."""
