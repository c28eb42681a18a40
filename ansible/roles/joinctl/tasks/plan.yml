---
- name: Plan the next steps  # noqa: run-once[task]
  joinctl.kubernetes.plan:
    goal: "{{ joinctl_goal }}"
    lead: "{{ joinctl_lead }}"
    rounds: "{{ joinctl_plan.rounds | default([]) }}"
  register: joinctl_plan
  run_once: true
  delegate_to: "{{ joinctl_lead }}"

- name: Take the steps
  ansible.builtin.include_tasks: steps.yml
  when: joinctl_plan.steps | length > 0
