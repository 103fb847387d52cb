# @package _global_
defaults:
  - /data: treebank
  - /model: spans
  - /training: treebank
  - _self_

task: treebank
