"""Finds the examples in the package's docstrings."""

import doctest


def examples_in(documented):
    return doctest.DocTestParser().get_examples(documented.__doc__ or "")
