"""From files to labelled sentences to tensors."""
