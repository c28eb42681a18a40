"""One node: what it was asked to be, what it should therefore have, and what it has."""
