"""Turns what callers pass, such as lists, arrays and frames, into numbers and names."""
