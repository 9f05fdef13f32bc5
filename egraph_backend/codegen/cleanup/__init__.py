"""CFG simplification and peepholes on exec masks, after register allocation."""
