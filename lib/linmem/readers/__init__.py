"""Users' files, read into models and sequences. Nothing is guessed or dropped in silence."""
