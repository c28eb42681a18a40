"""One module per phase, and the workflows that order them."""
