---
- name: Make the cluster what the inventory and joinctl_config say
  hosts: control_planes:workers
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  vars:
    joinctl_playbook: cluster
  tasks:
    - name: Install joinctl, and go round until nothing is due
      ansible.builtin.import_role:
        name: joinctl.kubernetes.joinctl
        tasks_from: main.yml
