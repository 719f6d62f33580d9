"""What one run stores for another: for the next run, for the plugin, or for the jobs of a CI pipeline."""
