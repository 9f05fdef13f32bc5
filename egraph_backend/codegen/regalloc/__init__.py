"""Register allocation. docs/codegen.md describes the design."""
