# @package _global_
defaults: [strings, _self_]

data:
  default_language: agreement
  strings: 20000
  max_length: 16
training:
  teacher: false  # It is a finite automaton.
extract:
  grammar: true
  max_states: 200  # No automaton is right, and larger ones only take longer.
  rounds: 1
