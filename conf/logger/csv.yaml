# The curves as a table too, in csv/metrics.csv.
csv:
  _target_: lightning.pytorch.loggers.CSVLogger
  save_dir: ${hydra:runtime.output_dir}
  name: csv
  version: ""
