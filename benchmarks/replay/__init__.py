"""Merged commits of public projects, reviewed as if an executor had written them.

The labels in commits.tsv are model-labelled. A commit that no version of the review flagged was not read.
"""
