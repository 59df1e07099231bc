"""Singer target for SensorsData."""
