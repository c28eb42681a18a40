---
# Every host includes every step, which is what keeps the steps in their order.
- name: List the steps
  ansible.builtin.include_tasks: step.yml
  loop: "{{ joinctl_plan.steps }}"
  loop_control:
    loop_var: joinctl_step
    label: "{{ joinctl_step.hosts | join(', ') }}: {{ joinctl_step.title }}"

- name: Begin the next round
  ansible.builtin.include_tasks: round.yml
  when: not joinctl_plan.steps[-1].last
