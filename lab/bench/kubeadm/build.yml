# kubeadm's documented way to an HA cluster. Its control planes join one at a time, and the workers together.
- hosts: control_planes[0]
  become: true
  gather_facts: false
  tasks:
    - copy: {src: /root/site/cluster.yaml, dest: /root/cluster.yaml, mode: "0600"}
    - command: kubeadm init --config /root/cluster.yaml --upload-certs
      register: made
    - set_fact:
        join: "{{ made.stdout | regex_search('kubeadm join [^\\n]*\\n[^\\n]*sha256:\\w+') | regex_replace('\\\\\\s+', '') }}"
        key: "{{ made.stdout | regex_search('--certificate-key \\w+') }}"

- hosts: control_planes[1:]
  become: true
  gather_facts: false
  serial: 1
  tasks:
    - command: "{{ hostvars[groups.control_planes[0]].join }} --control-plane {{ hostvars[groups.control_planes[0]].key }}"

- hosts: workers
  become: true
  gather_facts: false
  tasks:
    - command: "{{ hostvars[groups.control_planes[0]].join }}"
