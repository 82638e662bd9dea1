"""Text from a file, made safe for a terminal."""


def printable(text: str) -> str:
    """Keeps a name from sending control codes to the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
