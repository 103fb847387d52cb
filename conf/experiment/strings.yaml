# @package _global_
defaults:
  - /data: symbols
  - /model: modern
  - /training: modern
  - /extract: default
  - _self_

task: classifier
training:
  teacher: true
