# @package _global_
# Maximise val/balanced_accuracy. Needs the optuna extra.
defaults:
  - override /hydra/sweeper: optuna

data:
  validation_share: 0.1
extract:
  enabled: false  # from_run extracts from the winner

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1
    max_failure_rate: 1.0  # A trial that diverges is a failed trial, and the search goes on.
    sampler:
      seed: 0
    params:
      training.learning_rate: tag(log, interval(0.0005, 0.2))
      model.units: choice(16, 32, 64, 128)
