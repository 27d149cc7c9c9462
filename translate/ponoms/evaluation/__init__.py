"""Scores, the comparison and moment pictures."""
