"""Questions to a trained map."""
