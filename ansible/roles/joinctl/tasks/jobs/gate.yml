---
# A control plane that has just been changed knows sooner than the cluster that its pods serve.
- name: Wait until all is well  # noqa: run-once[task]
  joinctl.kubernetes.status:
    wait: "{{ joinctl_wait }}"
  run_once: true
  delegate_to: "{{ inventory_hostname if joinctl_look.node.leads is defined else joinctl_step.lead }}"
