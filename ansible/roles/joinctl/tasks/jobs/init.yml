---
- name: Make the first control plane
  joinctl.kubernetes.node:
    job: init
    wanted: "{{ joinctl_wanted }}"
