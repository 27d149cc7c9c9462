"""Every setting and every name that a flag takes. Free of torch, so that help is quick."""
