---
joinctl_wanted:
  config: "{{ joinctl_config }}"
  patches: "{{ joinctl_patches }}"
  labels: "{{ joinctl_labels or {} }}"
  taints: "{{ joinctl_taints or [] }}"
  flags: "{{ joinctl_flags }}"
  encrypt: "{{ joinctl_encrypt_secrets | bool }}"
  overwrite: "{{ joinctl_overwrite | bool }}"
  ignored: "{{ joinctl_ignore_preflight_errors }}"

joinctl_goal:
  name: "{{ joinctl_playbook }}"
  batch: "{{ joinctl_worker_batch }}"
  via: "{{ joinctl_upgrade_via.split(',') if joinctl_upgrade_via is string else joinctl_upgrade_via }}"
  encrypt: "{{ joinctl_encrypt_secrets | bool }}"
  key: "{{ joinctl_key }}"
  finish: "{{ joinctl_finish | bool }}"
  abort: "{{ joinctl_abort | bool }}"
  node: "{{ joinctl_remove | string }}"
  drain_timeout: "{{ joinctl_drain_timeout }}"

# The first control plane that is set up; else one that --limit has left out; else the one that is to run init.
joinctl_leaders: >-
  {{ groups.control_planes | map('extract', hostvars) | selectattr('joinctl_look.node.leads', 'defined')
     | map(attribute='inventory_hostname') | list
     + groups.control_planes | reject('in', ansible_play_hosts_all) | list }}
joinctl_lead: "{{ (joinctl_leaders | reject('eq', joinctl_remove) | list + groups.control_planes) | first }}"
