"""RADV's pipeline caches: reads a shader's code and settings from one, and puts our code in its place."""
