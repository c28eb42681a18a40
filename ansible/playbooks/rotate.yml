---
- name: Rotate the key that joinctl_key names
  hosts: control_planes:workers
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  roles:
    - role: joinctl.kubernetes.joinctl
      joinctl_playbook: rotate
