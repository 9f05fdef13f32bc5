"""What is built on the compiler: a package for each command, and what those share."""
