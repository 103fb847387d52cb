# @package _global_
defaults: [strings, _self_]

data:
  language: 1
  strings: 4000
model:
  units: 32
training:
  # The network alone, from whole-string labels alone.
  hint_weight: 0.0
  teacher: false
