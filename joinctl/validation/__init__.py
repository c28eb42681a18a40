"""Finds the mistakes in a configuration, a command line or a Node's identity before anything is changed."""
