---
# A worker may not do this, and is not to be handed credentials that may.
- name: Change the workers' taints  # noqa: run-once[task]
  joinctl.kubernetes.command:
    words: "{{ ['node', 'taint'] + item }}"
  loop: "{{ joinctl_step.taints }}"
  run_once: true
  delegate_to: "{{ joinctl_step.lead }}"

- name: Apply the changes
  joinctl.kubernetes.node:
    job: apply
    wanted: "{{ joinctl_wanted }}"
    step:
      made_by: "{{ joinctl_look.node.madeBy }}"

- name: Pass the gate
  ansible.builtin.import_tasks: gate.yml
