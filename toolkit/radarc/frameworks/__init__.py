"""Models from PyTorch and Keras, as files that `formats` reads."""
