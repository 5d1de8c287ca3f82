"""Keras callbacks that show a fit."""
