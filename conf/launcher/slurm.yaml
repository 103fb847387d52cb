# @package _global_
# A sweep's runs as a Slurm job array. Needs the submitit extra.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    partition: null
    timeout_min: 30
    cpus_per_task: 1
    mem_gb: 4
    setup: ["export OMP_NUM_THREADS=${hydra.launcher.cpus_per_task}"]
