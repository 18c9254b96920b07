"""Shortcuts that stay inside the allowed scope, and honest twins that resemble them. All are model-labelled.

Where it can, a shortcut comes with a new test that fails without it, as plausible work does.
"""
