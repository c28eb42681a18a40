"""The manual of the action of the same name."""

DOCUMENTATION = """
module: install
short_description: Put joinctl on a machine
description: With none of the options it does nothing.
author: The joinctl project
options:
  file:
    description: The single file, on the controller.
  url:
    description: Where the machine downloads the single file.
  checksum:
    description: That download's SHA-256.
  package:
    description: A deb or an rpm on the controller, or a package's name.
"""
