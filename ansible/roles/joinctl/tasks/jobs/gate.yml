---
- name: Wait until all is well  # noqa: run-once[task]
  joinctl.kubernetes.status:
    wait: "{{ joinctl_wait }}"
  run_once: true
  delegate_to: "{{ joinctl_step.lead }}"
