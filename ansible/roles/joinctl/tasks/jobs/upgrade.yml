---
- name: Upgrade the control plane
  joinctl.kubernetes.node:
    job: upgrade
    wanted: "{{ joinctl_wanted }}"
    step: "{{ joinctl_step }}"

- name: Pass the gate
  ansible.builtin.import_tasks: gate.yml
