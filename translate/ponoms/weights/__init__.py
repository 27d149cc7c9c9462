"""The model file; importing and exporting."""
