---
# What can be refused comes before the drain.
- name: Upgrade the worker's files
  joinctl.kubernetes.node:
    job: upgrade
    wanted: "{{ joinctl_wanted }}"
    step: "{{ joinctl_step }}"
  when: "'control_planes' not in group_names"

- name: Download the kubelet's package
  joinctl.kubernetes.package:
    names: "{{ joinctl_kubelet_packages }}"
    version: "{{ joinctl_step.version }}"
    download_only: true
  when: not joinctl_kubelet_hook

- name: Drain  # noqa: run-once[task]
  joinctl.kubernetes.command:
    words: "{{ ['node', 'drain', '--reason', joinctl_step.reason, '--timeout', joinctl_drain_timeout] + joinctl_step.names }}"
    ignored: "{{ joinctl_ignore_preflight_errors }}"
  run_once: true
  delegate_to: "{{ joinctl_step.lead }}"

- name: Install the kubelet
  ansible.builtin.import_tasks: package.yml

- name: Restart the kubelet
  joinctl.kubernetes.node:
    job: restart
    wanted: "{{ joinctl_wanted }}"
    step: "{{ joinctl_step }}"

- name: Pass the gate
  ansible.builtin.import_tasks: gate.yml

- name: Uncordon  # noqa: run-once[task]
  joinctl.kubernetes.command:
    words: "{{ ['node', 'uncordon', '--reason', joinctl_step.reason] + joinctl_step.names }}"
  run_once: true
  delegate_to: "{{ joinctl_step.lead }}"
