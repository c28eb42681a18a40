---
- name: Take a backup to the controller
  hosts: control_planes
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  vars:
    joinctl_playbook: backup
  tasks:
    - name: Look at the hosts that answer
      ansible.builtin.import_role:
        name: joinctl.kubernetes.joinctl
        tasks_from: look.yml
      ignore_unreachable: true
      any_errors_fatal: false

    - name: Plan and act
      ansible.builtin.import_role:
        name: joinctl.kubernetes.joinctl
        tasks_from: plan.yml
