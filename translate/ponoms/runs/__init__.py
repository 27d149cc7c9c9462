"""Run folders: their layout, and all that they hold."""
