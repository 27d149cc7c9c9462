"""The classification study: which norm is best on a set of class folders."""
