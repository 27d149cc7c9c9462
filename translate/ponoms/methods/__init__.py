"""One file per translation method, and what they share."""
