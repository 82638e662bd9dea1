"""What a budget remembers. Each module imports only from those before it.

``terms``: what is allowed, what a release costs, and the record of a spend.
``events``: numbered events, so that each is stored once.
``contents``: the spends, and their text in the present format.
``upgrade``: version 1, whose costs may be too low.
``files``: reading, locking and replacing a ledger's file.
``stores``: where a budget keeps its ledger, and how a spend gets there.
"""
