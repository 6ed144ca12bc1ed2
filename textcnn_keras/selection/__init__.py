"""Choosing models and rows: cross-validation, tuning, comparing, wrong labels, active learning."""
