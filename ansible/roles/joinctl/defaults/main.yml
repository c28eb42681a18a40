---
# docs/reference/ansible.md in joinctl's repository explains each of these.
joinctl_config: ""
joinctl_patches: []
joinctl_labels: {}
joinctl_taints: []
joinctl_flags: []
joinctl_encrypt_secrets: false
joinctl_overwrite: false
joinctl_ignore_preflight_errors: []

joinctl_file: ""
joinctl_url: ""
joinctl_checksum: ""
joinctl_package: ""

joinctl_upgrade_via: []
joinctl_kubelet_packages: [kubelet]
joinctl_kubelet_hook: ""
joinctl_worker_batch: 20%
joinctl_drain_timeout: 5m
joinctl_wait: 10m
joinctl_token_ttl: 30m

joinctl_key: ""
joinctl_finish: false
joinctl_abort: false
joinctl_backup_dir: backups
joinctl_remove: ""

# A module's arguments then never lie on a node's disk, and each task takes one round trip.
ansible_pipelining: true  # noqa: var-naming[no-role-prefix]
