"""Generalized learning vector quantization."""
