"""The C kernels, the templates of a bundle, and its ctypes harness."""
