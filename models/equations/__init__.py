"""Equations from data, by genetic programming."""
