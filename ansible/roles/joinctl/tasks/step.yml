---
- name: Step - {{ joinctl_step.title }}
  ansible.builtin.include_tasks: "jobs/{{ joinctl_step.job }}.yml"
  when: inventory_hostname in joinctl_step.hosts
