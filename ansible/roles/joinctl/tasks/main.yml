---
- name: Install joinctl
  joinctl.kubernetes.install:
    file: "{{ joinctl_file }}"
    url: "{{ joinctl_url }}"
    checksum: "{{ joinctl_checksum }}"
    package: "{{ joinctl_package }}"
  tags: [install]

- name: Begin the first round
  ansible.builtin.import_tasks: round.yml
