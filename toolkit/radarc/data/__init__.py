"""Labelled recordings: finding them, and splitting them by purpose."""
