---
galaxy_info:
  author: The joinctl project
  description: The tasks of the collection's playbooks
  standalone: false
