"""What some rules gain: `egb try`."""
