"""Deciding a run from its settings and what was measured of its data: one function a decision."""
