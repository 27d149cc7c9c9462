"""Folder layouts, pairing, value ranges, the cache and batches."""
