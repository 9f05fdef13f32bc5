"""How far a rule got in a compile, and what stopped it."""
