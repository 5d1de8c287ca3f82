"""Frees dead models. Keras' layers refer to themselves, so only a full collection does.

Python starts one by the number of new objects and not by their size. A search over large models
would keep dozens of them.
"""

import gc

# A collection takes a few tenths of a second, which is little beside making this much.
BYTES_BETWEEN_COLLECTIONS = 2**28

_since_collection = 0


def expect(size: int) -> None:
    """Count a new model of `size` bytes, and collect if many may have died since the last time."""
    global _since_collection
    if _since_collection > BYTES_BETWEEN_COLLECTIONS:
        gc.collect()
        _since_collection = 0
    _since_collection += size
