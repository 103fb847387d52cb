defaults:
  - _self_
  - experiment: window2
  - callbacks: null  # early_stopping
  - logger: null  # csv; TensorBoard's events are always written
  - launcher: null  # joblib, slurm, slurm_local
  - search: null  # optuna
  - override hydra/job_logging: disabled

name: ${hydra:runtime.choices.experiment}
task: ???  # set by the experiment
seed: 0
device: auto  # auto, cpu, cuda
backend: auto  # auto: compiled kernels on a CPU; torch: tensor ops on any device
from_run: null  # a finished run's folder: take its network, skip training
resume: null  # an interrupted run's folder: go on from its last checkpoint
report: true  # false leaves out report.html and its pictures
trust: false  # let the run that those two name import the classes that it names

hydra:
  job:
    name: gramnet
  run:
    dir: ${first_given:${resume},outputs/${stored:name,${resume},${from_run},${hydra.runtime.choices.experiment}}/${now:%Y-%m-%d_%H-%M-%S}_${launch_token:}}
  sweep:
    dir: outputs/sweeps/${now:%Y-%m-%d_%H-%M-%S}_${launch_token:}
    subdir: ${hydra.job.num}_${stored:name,${resume},${from_run},${hydra.runtime.choices.experiment}}_seed${stored:seed,${resume},null,${seed}}
  callbacks:
    folder_guard:
      _target_: gramnet.cli.train.FolderGuard
