"""What the words after `tilewright` do."""
