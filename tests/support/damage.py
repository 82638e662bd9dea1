"""Damages a parsed document at random."""

import copy

from hypothesis import strategies as st

JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.just(10**400)
    | st.text(max_size=4)
    | st.sampled_from(["inf", "k-ary", "channel", "restore_round", "ComposedDpEvent"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "event", "x"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def damaged(data, document):
    """The document with one value replaced, removed or added, at any depth."""
    node = document = copy.deepcopy(document)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 7))):
            break
        node = node[key]
    action = data.draw(st.sampled_from(["replace", "replace", "remove", "add"]))
    if action == "remove":
        del node[key]
    else:
        extra = st.sampled_from(["k", "matrix", "names", "population", "repeats", "tier", "event"])
        node[data.draw(extra) if action == "add" and isinstance(node, dict) else key] = data.draw(
            JUNK
        )
    return document
