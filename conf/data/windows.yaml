# Roa and Nino's classes. The stand-in corpus, unless `train` is given.
defaults: [common, _self_]

encoding: windows
window: 2
sliding: false
validation_share: 0.0
