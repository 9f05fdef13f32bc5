"""The reference interpreter: runs NIR a wave at a time, on numpy lanes."""
