"""What is built on the compiler: audit, bench, discover, explain and try."""
