"""The headings under which a table may hold each column of a population."""

import re

HEADINGS = {
    "eps0s": ("eps0", "eps0s", "epsilon", "local_epsilon"),
    "counts": ("count", "counts", "users", "n"),
    "sample_rate": ("sample_rate", "rate"),
    "names": ("name", "names", "tier"),
    "ids": ("id", "user", "user_id"),
}
ROLES = {heading: role for role, headings in HEADINGS.items() for heading in headings}


def plain(heading: object) -> str:
    """A heading without what makes no difference: case, spacing, and a leading ``#``."""
    return re.sub(r"[\s_-]+", "_", str(heading).strip("\ufeff#").strip().lower())


def role_of(heading: object) -> str | None:
    return ROLES.get(plain(heading))
