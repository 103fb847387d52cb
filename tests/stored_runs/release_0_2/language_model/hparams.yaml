name: language_model
task: language_model
seed: 0
device: cpu
backend: auto
from_run: null
resume: null
model:
  cell: elman
  activation: tanh
  units: 8
  embedding: 4
  init_range: null
training:
  optimizer: adamw
  learning_rate: 0.005
  weight_decay: 0.1
  clip: 1.0
  schedule: cooldown
  tau: 500.0
  epochs: 30
  updates: 4000
  batch_size: 64
  patience: 15
  processes: 1
  dropout: null
trainer:
  max_epochs: null
  max_steps: null
  max_time: null
  accumulate_grad_batches: null
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  detect_anomaly: null
  profiler: null
  enable_progress_bar: null
callbacks: {}
data:
  train: corpus.txt
  test: null
  test_share: 0.1
  sentence_column: null
  label_column: null
  good_column: null
  bad_column: null
  group_column: null
  split: null
  encoding: symbols
  min_count: 2
  validation_share: 0.1
extract:
  enabled: true
  max_states: 6
  seconds: 4.0
  initial_units: 100
  max_units: null
