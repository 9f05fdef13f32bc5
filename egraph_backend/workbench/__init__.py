"""Tools for the author of a rule: what it gains, why code came out as it did, and which rules are missing."""
