"""Mesa's NIR: the reader, analyses and the reference interpreter."""
