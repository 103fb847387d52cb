# @package _global_
# A sweep's runs side by side on this machine's cores. Needs the joblib extra.
defaults:
  - override /hydra/launcher: joblib

hydra:
  mode: MULTIRUN
  launcher:
    n_jobs: -1  # joblib gives each job its share of the threads
