"""What `gramnet train` runs under Hydra: a short file for each task, and what they share."""
