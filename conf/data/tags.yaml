# English: function words, and fine tags for the rest. The stand-in corpus, unless `train` is given.
defaults: [common, _self_]

encoding: tags
