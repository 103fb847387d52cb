# @package _global_
defaults: [window2, _self_]

data:
  window: 15
