# Symbols separated by spaces. The bracket language, unless `train`, `target` or `language` is given.
defaults: [common, _self_]

encoding: symbols
