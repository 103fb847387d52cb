"""From files and languages to examples, and from their words, English too, to symbols."""
