# @package _global_
# Selman and Hirst's grammar (6) and sentence (7), under their weights and schedule.
task: selman1985

selman:
  sentence: noun verb preposition determiner noun
  # The terminals of each input group; null puts all five in every group. The paper's network has
  # three a group. Which three is our choice.
  groups:
    - [noun, determiner, adjective]
    - [verb, noun, adjective]
    - [preposition, verb, determiner]
    - [determiner, adjective, noun]
    - [noun, preposition, adjective]
  temperatures: [10000, 4.0, 2.0, 1.8, 1.6, 1.4, 1.2, 1.0, 0.8, 0.6]
  sweeps: 2000  # at each temperature
  inhibition: -3.0  # rule 5c; section 4 tries -20
  binder_threshold: 2.0  # rule 5f; section 4 tries 19
  zero_threshold: null  # the number of a symmetrical main unit whose threshold becomes 0
