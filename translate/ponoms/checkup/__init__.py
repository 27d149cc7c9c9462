"""`ponoms check`: whether this machine trains and translates, in words fit for a bug report."""
