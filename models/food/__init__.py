"""FOOD: face authentication."""
