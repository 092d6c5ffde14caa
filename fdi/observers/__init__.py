"""Observers for a plant whose equations are known, and their design."""
