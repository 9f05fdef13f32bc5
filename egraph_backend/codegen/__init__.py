"""From chosen instructions to a program with registers, waits and exec masks."""
