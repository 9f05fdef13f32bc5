"""The machines of target/, and programs for them."""
