"""Mesa's NIR: the reader, the table of intrinsics, analyses and the builder."""
