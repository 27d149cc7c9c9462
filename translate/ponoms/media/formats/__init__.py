"""One module for each format, which reads and writes it. `media.registry` lists them."""
