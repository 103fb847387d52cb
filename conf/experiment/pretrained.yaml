# @package _global_
defaults:
  - /data: pretrained
  - /model: modern
  - /training: modern
  - /extract: default
  - _self_

task: classifier
training:
  learning_rate: 0.0003
  updates: 1000
  noise: 0.1
  dropout: 0.3
  hint_weight: 0.0
  attempts: 1
