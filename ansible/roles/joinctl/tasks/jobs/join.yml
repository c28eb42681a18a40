---
- name: Make up a token and a key  # noqa: run-once[task]
  ansible.builtin.set_fact:
    joinctl_token: >-
      {{ lookup('ansible.builtin.password', '/dev/null', chars=['ascii_lowercase', 'digits'], length=6) }}.{{
         lookup('ansible.builtin.password', '/dev/null', chars=['ascii_lowercase', 'digits'], length=16) }}
    joinctl_certificate_key: >-
      {{ lookup('ansible.builtin.password', '/dev/null', chars=['digits', 'abcdef'], length=64)
         if joinctl_step.certificates else '' }}
  run_once: true
  no_log: true

- name: Join while they last
  block:
    - name: Let machines join  # noqa: run-once[task]
      joinctl.kubernetes.invitation:
        state: present
        token: "{{ joinctl_token }}"
        certificate_key: "{{ joinctl_certificate_key }}"
        ttl: "{{ joinctl_token_ttl }}"
      register: joinctl_invitation
      run_once: true
      delegate_to: "{{ joinctl_step.lead }}"

    - name: Join the cluster
      joinctl.kubernetes.node:
        job: join
        wanted: "{{ joinctl_wanted }}"
        step:
          discovery: "{{ joinctl_invitation.discovery }}"
          wait: "{{ joinctl_wait }}"
        secrets:
          JOINCTL_TOKEN: "{{ joinctl_token }}"
          JOINCTL_CERTIFICATE_KEY: "{{ joinctl_certificate_key if 'control_planes' in group_names else '' }}"
  always:
    - name: Delete the token and the uploaded certificates  # noqa: run-once[task]
      joinctl.kubernetes.invitation:
        state: absent
        token: "{{ joinctl_token }}"
        certificate_key: "{{ joinctl_certificate_key }}"
      run_once: true
      delegate_to: "{{ joinctl_step.lead }}"
