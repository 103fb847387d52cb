"""Learning to predict the next symbol of unlabelled strings."""
