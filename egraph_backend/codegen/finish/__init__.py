"""What the hardware needs around allocated code: encodings, pairs, waits, NOPs and hints."""
