# @package _global_
defaults: [window2, _self_]

data:
  window: 1
training:
  tau: 300.0  # With a step for each word, a rate that stays high for longer often stalls.
