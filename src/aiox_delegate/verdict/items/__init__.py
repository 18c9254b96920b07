"""The items of the checklist. Each judges evidence, and runs nothing."""
