"""From files and strings to words and n-grams."""
