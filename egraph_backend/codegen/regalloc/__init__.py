"""Register allocation. docs/registers.md describes the design."""
