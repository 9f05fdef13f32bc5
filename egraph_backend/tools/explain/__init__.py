"""Why each instruction of a compile is there."""
