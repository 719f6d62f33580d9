"""Runs a test more than once within one upload: iterations, retries, the quarantine and failover."""
