---
- name: Rotate the key that joinctl_key names
  hosts: control_planes:workers
  strategy: ansible.builtin.linear
  any_errors_fatal: true
  gather_facts: false
  become: true
  vars:
    joinctl_playbook: rotate
  tasks:
    - name: Go round until the rotation has got as far as was asked
      ansible.builtin.import_role:
        name: joinctl.kubernetes.joinctl
        tasks_from: round.yml
