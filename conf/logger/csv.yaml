# The curves as a table too, in csv/version_0/metrics.csv. A resumed run starts the next version.
csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  save_dir: ${hydra:runtime.output_dir}
  name: csv
