"""Collision prediction."""
