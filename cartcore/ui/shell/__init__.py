"""The frame round every page, and the knee that is open in it."""
