"""From files and languages to examples."""
