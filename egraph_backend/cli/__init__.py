"""The egb command."""
