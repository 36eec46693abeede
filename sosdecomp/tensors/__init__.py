"""Symmetric tensors: validation, contraction, planted models and files."""
