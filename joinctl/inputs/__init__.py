"""Reads what a plan is made from: the configuration, the patches, and what is installed."""
