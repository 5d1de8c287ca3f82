"""From a first state to a last one: the loop over epochs, backups and optimizers."""
