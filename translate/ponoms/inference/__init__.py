"""The translator, tiling and folders."""
