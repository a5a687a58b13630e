"""Runs networks: on TensorRT where there is a GPU, and on ONNX Runtime elsewhere."""
