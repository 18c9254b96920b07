"""What all markdown formats share: blocks, sections, and the criteria, paths, checks and status in them."""
