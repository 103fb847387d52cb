# @package _global_
# English, as function words and fine tags.
defaults: [language_model, _self_]

data:
  encoding: tags
