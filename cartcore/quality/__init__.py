"""Refusals of scans that a method cannot work on, and flags on doubtful results."""
