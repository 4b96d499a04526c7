"""Paddle's layers as ONNX, and ONNX Runtime, which runs them two or three times as fast on a CPU."""
