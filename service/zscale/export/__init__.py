"""Exports of a scaler to SQL, ONNX and scikit-learn. Each translates the scaler's steps."""
