"""Tests that need more than Python, or take long: `make test-all`."""
