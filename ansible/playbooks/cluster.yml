---
- name: Make the cluster what the inventory and joinctl_config say
  hosts: control_planes:workers
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  roles:
    - role: joinctl.kubernetes.joinctl
      joinctl_playbook: cluster
