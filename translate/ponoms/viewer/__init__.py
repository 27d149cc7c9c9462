"""The napari plugin. It uses the public API alone."""
