"""Doing a batch's tasks on other machines."""
