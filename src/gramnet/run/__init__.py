"""What every task shares: the estimator, the training loop, a run's folder and its report."""
