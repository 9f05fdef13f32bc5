"""The language of rules/, verify/ and target/: parsing, bit sizes and evaluation."""
