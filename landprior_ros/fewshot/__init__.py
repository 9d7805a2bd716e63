"""The bank of templates and how it is learned and stored: NumPy, SciPy and onnx, no torch."""
