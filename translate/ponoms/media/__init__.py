"""Image, stack and video files: reading and writing them, whole or region by region."""
