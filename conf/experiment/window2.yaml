# @package _global_
defaults:
  - /data: windows
  - /model: paper
  - /training: paper
  - /extract: default
  - _self_

task: classifier
