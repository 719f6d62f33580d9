"""The boards of a test module, through build, lock and upload."""
