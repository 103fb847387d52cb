# @package _global_
defaults:
  - /data: tags
  - /model: modern
  - /training: modern
  - /extract: default
  - _self_

task: classifier
