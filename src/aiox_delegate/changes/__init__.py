"""Seeing what changed in a tree, and making or undoing trees."""
