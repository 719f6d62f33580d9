"""Turns cells into firmware: fingerprints, the cache, the scheduler and the results."""
