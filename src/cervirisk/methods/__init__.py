"""The methods that a study can validate, and their export to ONNX."""
