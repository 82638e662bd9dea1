"""Asks the accountant many times: searches for a parameter, and batches."""
