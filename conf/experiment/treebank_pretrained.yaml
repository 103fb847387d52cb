# @package _global_
defaults: [treebank, _self_]

data:
  model: FacebookAI/roberta-base
model:
  layers: 2
training:
  learning_rate: 0.002
  updates: 2600
  grafts: 0  # A word's vector is of the sentence that it stood in.
