"""The parts of which each page is laid out."""
