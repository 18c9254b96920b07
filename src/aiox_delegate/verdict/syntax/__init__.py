"""What the text of a change says, read with tree-sitter."""
