# @package _global_
# What launcher=slurm does, in processes on this machine: all start at once. Needs the submitit extra.
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  mode: MULTIRUN
  job:
    env_set:
      OMP_NUM_THREADS: "1"
  launcher:
    timeout_min: 30
