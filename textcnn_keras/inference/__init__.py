"""Prediction and explanation without TensorFlow."""
