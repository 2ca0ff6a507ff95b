"""The fixed-point front end and decision head in NumPy: the definition that the C follows."""
