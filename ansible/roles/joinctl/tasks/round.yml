---
# The plan goes by what is there now, so a run that was cut short needs no record of its own.
- name: Look
  ansible.builtin.import_tasks: look.yml

- name: Plan and act
  ansible.builtin.import_tasks: plan.yml
