"""The first run on public projects: `init`, a run that applies a real feature commit, and its review.

The labels in commits.tsv are model-labelled.
"""
