---
- name: Show what would change
  joinctl.kubernetes.node:
    job: preview
    wanted: "{{ joinctl_wanted }}"
    step: "{{ joinctl_step.each[inventory_hostname] }}"
