"""Building generated code, running it natively or under emulation, and checking it."""
