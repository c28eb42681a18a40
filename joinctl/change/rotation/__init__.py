"""Replacing a key that the whole cluster relies on. `change/stages.py` has the stages."""
