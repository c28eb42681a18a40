---
- name: Remove the node that joinctl_remove names
  hosts: control_planes:workers
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  roles:
    - role: joinctl.kubernetes.joinctl
      joinctl_playbook: remove
