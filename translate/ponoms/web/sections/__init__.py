"""The parts of the page. Each is a function from the current choice to its HTML."""
