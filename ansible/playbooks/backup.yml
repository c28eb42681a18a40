---
- name: Take a backup to the controller
  hosts: control_planes
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  roles:
    - role: joinctl.kubernetes.joinctl
      joinctl_playbook: backup
