"""Benchmarks: whole processes against the stand-in servers. Run them with `make bench`."""
