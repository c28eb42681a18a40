"""The manual of the action of the same name."""

DOCUMENTATION = """
module: plan
short_description: Decide the next steps from what every host has said
description: The playbooks call this on a control plane. Its options are not a public interface.
author: The joinctl project
options:
  goal:
    description: What the playbook is for, with its variables.
    type: dict
    required: true
"""
