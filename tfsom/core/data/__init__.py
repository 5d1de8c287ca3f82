"""From what a user passes to checked batches of rows."""
