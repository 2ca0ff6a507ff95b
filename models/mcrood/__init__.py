"""MCROOD: multi-class out-of-distribution detection."""
