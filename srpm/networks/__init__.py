"""Pretrained networks, built as ONNX graphs from their published weights."""
