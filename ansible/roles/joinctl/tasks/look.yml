---
- name: Look at the node
  joinctl.kubernetes.node:
    job: look
    wanted: "{{ joinctl_wanted if joinctl_playbook == 'cluster' else {} }}"
  register: joinctl_look
