"""The graph form shared by float and integer networks."""
