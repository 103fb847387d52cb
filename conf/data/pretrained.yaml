# A frozen language model's token vectors. The stand-in corpus, unless `train` is given.
defaults: [common, _self_]

encoding: pretrained
model: FacebookAI/roberta-base  # a name on the Hugging Face hub, or a folder
layer: null  # by default five sixths of the way up: 10 of 12
