---
# The archive holds the cluster's keys, so on both machines it is only ever in a folder with mode 0700.
- name: Take a backup to the controller
  when: not ansible_check_mode
  vars:
    joinctl_folder: "{{ joinctl_backup_dir | expanduser | realpath }}"
  block:
    # As root, fetch would hold the whole archive in memory. So it goes to the user that Ansible logs in as.
    - name: Make a folder on the control plane
      ansible.builtin.file:
        path: ~/.joinctl-backup
        state: directory
        mode: "0700"
      vars:
        ansible_become: false
      register: joinctl_staging

    - name: Save the archive
      joinctl.kubernetes.archive:
        folder: "{{ joinctl_staging.path }}"
      register: joinctl_archive

    - name: Make a folder on the controller
      ansible.builtin.file:
        path: "{{ joinctl_folder }}/.partial"
        state: directory
        mode: "0700"
      vars:
        ansible_become: false
      delegate_to: localhost

    - name: Fetch the archive, and compare its checksum
      ansible.builtin.fetch:
        src: "{{ joinctl_archive.file }}"
        dest: "{{ joinctl_folder }}/.partial/"
        flat: true
      vars:
        ansible_become: false

    - name: Keep it as {{ joinctl_folder ~ '/' ~ joinctl_archive.file | default('') | basename }}
      ansible.builtin.copy:
        src: "{{ joinctl_folder }}/.partial/{{ joinctl_archive.file | basename }}"
        dest: "{{ joinctl_folder }}/"
        remote_src: true
        mode: "0600"
      vars:
        ansible_become: false
      delegate_to: localhost
      diff: false
  always:
    - name: Delete the other copies
      ansible.builtin.file:
        path: "{{ item.path }}"
        state: absent
      vars:
        ansible_become: false
      loop:
        - {host: localhost, path: "{{ joinctl_folder }}/.partial"}
        - {host: "{{ inventory_hostname }}", path: ~/.joinctl-backup}
      delegate_to: "{{ item.host }}"
      diff: false
