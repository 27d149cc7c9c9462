"""The config, the loop, its state, acceleration and logs."""
