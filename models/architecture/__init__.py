"""Searching for the structure of a network."""
