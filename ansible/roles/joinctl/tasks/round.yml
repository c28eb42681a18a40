---
# The plan goes by what is there now, so a run that was cut short needs no record of its own.
- name: Look at the node
  joinctl.kubernetes.node:
    job: look
    wanted: "{{ joinctl_wanted if joinctl_playbook == 'cluster' else {} }}"
  register: joinctl_look
  ignore_unreachable: "{{ joinctl_playbook in ['backup', 'remove'] }}"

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
