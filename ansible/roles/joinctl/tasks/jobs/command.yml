---
- name: Run {{ joinctl_step.title }}
  joinctl.kubernetes.command:
    words: "{{ joinctl_step.words }}"
    ignored: "{{ joinctl_ignore_preflight_errors }}"
  delegate_to: "{{ joinctl_step.on | default(inventory_hostname) }}"

- name: Pass the gate
  ansible.builtin.import_tasks: gate.yml
  when: joinctl_step.gate
