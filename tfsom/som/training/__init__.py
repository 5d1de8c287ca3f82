"""From rows to a codebook."""
