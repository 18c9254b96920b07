"""Accepting and rejecting, in steps that a crash cannot leave half made."""
