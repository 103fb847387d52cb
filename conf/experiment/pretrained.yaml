# @package _global_
defaults:
  - /data: pretrained
  - /model: modern
  - /training: modern
  - /extract: default
  - _self_

task: classifier
training:
  learning_rate: 0.001
  hint_weight: 0.0
  attempts: 1
extract:
  enabled: false
