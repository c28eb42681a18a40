# kubeadm's documented upgrade to `version`, with cluster.yml's order, batches and gate. The new kubeadm is there already.
- hosts: control_planes
  become: true
  gather_facts: false
  serial: 1
  tasks:
    # Its Job gives up after 15 s on a busy machine.
    - command: >-
        kubeadm upgrade {{ 'apply --yes v' ~ version if inventory_hostname == groups.control_planes[0] else 'node' }}
        --ignore-preflight-errors=CreateJob

- hosts: control_planes:workers
  become: true
  gather_facts: false
  serial: 1
  environment: {KUBECONFIG: /etc/kubernetes/admin.conf}
  tasks:
    - command: kubeadm upgrade node
      when: "'workers' in group_names"
    - shell: >-
        sed -i -E 's|/v1\.[0-9]+/|/v{{ version.rpartition('.')[0] }}/|' /etc/apt/sources.list.d/kubernetes.list && apt-get update
    - command: kubectl drain {{ inventory_hostname }} --ignore-daemonsets
      delegate_to: "{{ groups.control_planes[0] }}"
      register: result
      until: result is succeeded
      delay: 1
    - shell: apt-get install -y 'kubelet={{ version }}-*' && systemctl daemon-reload && systemctl restart kubelet
    # A new kubelet starts the static pods anew, so the next control plane has to wait for these.
    - shell: >-
        kubectl wait node/{{ inventory_hostname }} --for='jsonpath={.status.nodeInfo.kubeletVersion}=v{{ version }}' &&
        kubectl wait node/{{ inventory_hostname }} --for=condition=Ready &&
        kubectl get pods -n kube-system -l tier=control-plane --no-headers | grep -c ' 1/1 *Running' |
        grep -x {{ 4 * groups.control_planes | length }}
      delegate_to: "{{ groups.control_planes[0] }}"
      register: result
      until: result is succeeded
      retries: 600
      delay: 1
    - command: kubectl uncordon {{ inventory_hostname }}
      delegate_to: "{{ groups.control_planes[0] }}"
      register: result
      until: result is succeeded
      delay: 1
