"""Entry points that other code expects, under a name that shadows nothing."""
