"""One sealed run of some checks on one tree."""
