"""Sensor configurations, recordings and the simulator."""
