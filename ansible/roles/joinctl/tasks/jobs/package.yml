---
- name: Install the kubelet's package
  joinctl.kubernetes.package:
    names: "{{ joinctl_kubelet_packages }}"
    version: "{{ joinctl_step.version }}"
  when: not joinctl_kubelet_hook

- name: Install the kubelet by the hook
  ansible.builtin.include_tasks: "{{ joinctl_kubelet_hook | expanduser | realpath }}"
  vars:
    joinctl_kubelet_version: "{{ joinctl_step.version | regex_replace('^v', '') }}"
  when: joinctl_kubelet_hook is truthy
