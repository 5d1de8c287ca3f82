"""What all models share: inputs, sums over replicas, the training loop, the search and saving."""
