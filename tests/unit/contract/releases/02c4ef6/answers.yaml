files: {good.yaml: 'apiVersion: kubeadm.k8s.io/v1beta4

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    networking: {podSubnet: 10.244.0.0/16}

    ', twice.yaml: 'apiVersion: kubeadm.k8s.io/v1beta4

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    clusterName: a

    clusterName: b

    ', unknown.yaml: 'apiVersion: kubeadm.k8s.io/v1beta4

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    clustername: a

    ', mistyped.yaml: 'apiVersion: kubeadm.k8s.io/v1beta4

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    clusterName: [a]

    ', subnet.yaml: 'apiVersion: kubeadm.k8s.io/v1beta4

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    networking: {podSubnet: 10.244.0.0/33}

    ', flag.yaml: 'apiVersion: kubeadm.k8s.io/v1beta4

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    scheduler: {extraArgs: [{name: policy-configmap, value: a}]}

    ', broken.yaml: 'apiVersion: kubeadm.k8s.io/v1beta4

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    networking: {

    ', deep.yaml: '[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]',
  empty.yaml: '', old.yaml: 'apiVersion: kubeadm.k8s.io/v1beta3

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    ', retired.yaml: 'apiVersion: kubeadm.k8s.io/v1beta2

    kind: ClusterConfiguration

    kubernetesVersion: v1.34.3

    ', patches/kubeletconfiguration.yaml: 'maxPods: 77

    healthzPort: 0

    ', patches/kube-scheduler.yaml: 'metadata: {labels: {patched: here}}

    ', failing/etcd+json.yaml: '- {op: remove, path: /spec/nothing}

    ', shapeless/etcd+json.yaml: 'spec: {}

    '}
offline:
  version -o json: [exit code 0, '.clientVersion.compiler:str', '.clientVersion.gitVersion:str', '.clientVersion.major:str',
    '.clientVersion.minor:str', '.clientVersion.platform:str', '.clientVersion:dict', '.kubernetes.newest:str', '.kubernetes.oldest:str',
    '.kubernetes:dict', '.python:str', '.version:str']
  no-such-command -o json: [exit code 3, .error.code=InvalidFlag, .error.exitCode=3, .error.phase, '.error.problems:list',
    '.error.problems[].cause:str', '.error.problems[].code=InvalidFlag', '.error.problems[].detail:list', '.error.problems[].fix:str',
    '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict',
    '.error:dict', .ok=False]
  version --no-such-flag -o=json: [exit code 3, .error.code=InvalidFlag, .error.exitCode=3, .error.phase, '.error.problems:list',
    '.error.problems[].cause:str', '.error.problems[].code=InvalidFlag', '.error.problems[].detail:list', '.error.problems[].fix:str',
    '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict',
    '.error:dict', .ok=False]
  config validate --config good.yaml -o json: [exit code 0, '.kubernetesVersion:str', .ok=True, '.warnings:list']
  config validate --config twice.yaml -o json: [exit code 0, '.kubernetesVersion:str', .ok=True, '.warnings:list', '.warnings[].cause:str',
    '.warnings[].code=DuplicateKey', '.warnings[].detail:list', '.warnings[].fix:str', '.warnings[].line:number', '.warnings[].severity=warning',
    '.warnings[].source:str', '.warnings[]:dict']
  config validate --config unknown.yaml -o json: [exit code 3, .error.code=UnknownField, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=UnknownField', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config mistyped.yaml -o json: [exit code 3, .error.code=WrongType, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=WrongType', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config subnet.yaml -o json: [exit code 3, .error.code=InvalidSubnet, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=InvalidSubnet', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config flag.yaml -o json: [exit code 3, .error.code=UnknownFlag, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=UnknownFlag', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config broken.yaml -o json: [exit code 3, .error.code=InvalidYAML, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=InvalidYAML', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', .ok=False]
  config validate --config deep.yaml -o json: [exit code 3, .error.code=InputTooLarge, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=InputTooLarge', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', .ok=False]
  config validate --config empty.yaml -o json: [exit code 3, .error.code=EmptyConfig, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=EmptyConfig', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config retired.yaml -o json: [exit code 3, .error.code=RetiredAPIVersion, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=RetiredAPIVersion', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config absent.yaml -o json: [exit code 3, .error.code=ConfigUnreadable, .error.exitCode=3, .error.phase,
    '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=ConfigUnreadable', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', .ok=False]
  config validate --config good.yaml --patches failing -ojson: [exit code 3, .error.code=PatchFailed, .error.exitCode=3,
    .error.phase, '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=PatchFailed', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config good.yaml --patches shapeless -ojson: [exit code 3, .error.code=InvalidPatch, .error.exitCode=3,
    .error.phase, '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=InvalidPatch', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line:number', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config validate --config good.yaml --patches absent -ojson: [exit code 3, .error.code=PatchUnreadable, .error.exitCode=3,
    .error.phase, '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=PatchUnreadable', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source:str',
    '.error.problems[]:dict', '.error:dict', '.kubernetesVersion:str', .ok=False, '.warnings:list']
  config migrate --old-config old.yaml: [exit code 0]
  config print init-defaults: [exit code 0]
  config print join-defaults: [exit code 0]
  config print reset-defaults: [exit code 0]
  config images list --config good.yaml --output json: [exit code 0, .apiVersion=output.kubeadm.k8s.io/v1alpha3, '.images:list',
    '.images[]:str', .kind=Images]
  patches diff --patches patches --config good.yaml: [exit code 0]
  certs certificate-key: [exit code 0]
  certs new-cluster secrets --encryption-algorithm ECDSA-P256 -o json: [exit code 0, '.caCert:str', '.caCertHash:str',
    '.certificateKey:str', '.directory:str', '.token:str']
  token generate: [exit code 0]
  completion bash: [exit code 0]
machine:
  joinctl init phase no-such-phase -o json: [exit code 3, .alreadyDone=False, '.changed:bool', '.changes:list', .command=init,
    '.dryRun:bool', .error.code=UnknownPhase, .error.exitCode=3, .error.phase, '.error.problems:list', '.error.problems[].cause:str',
    '.error.problems[].code=UnknownPhase', '.error.problems[].detail:list', '.error.problems[].fix:str', '.error.problems[].line',
    '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict', '.error:dict', .formatVersion=1,
    '.joinctl:str', .node, .ok=False, '.phases:list', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl init --config good.yaml --cri-socket /run/none.sock -o json >/dev/null; echo $? | grep -qx 2: [exit code 0]
  joinctl init phase certs apiserver --config good.yaml -o json: [exit code 2, .alreadyDone=False, '.changed:bool', '.changes:list',
    .command=init, '.dryRun:bool', .error.code=MissingCA, .error.exitCode=2, '.error.phase:str', '.error.problems:list',
    '.error.problems[].cause:str', '.error.problems[].code=MissingCA', '.error.problems[].detail:list', '.error.problems[].fix:str',
    '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict',
    '.error:dict', .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict', .ok=False,
    '.phases:list', '.phases[].name:str', '.phases[].ok=False', '.phases[].seconds:number', '.phases[]:dict', '.seconds:number',
    '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl init phase certs ca --config good.yaml --dry-run -o json: [exit code 0, .alreadyDone=False, '.changed:bool',
    '.changes:list', '.changes[]:str', .command=init, '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool',
    '.node.name:str', '.node:dict', .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number',
    '.phases[]:dict', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  ? joinctl init --disable-agent --data-dir /var/lib/plane --token sample.0123456789abcdef --upload-certs --control-plane-endpoint
    10.77.0.11:6443 -o json
  : [exit code 0, .alreadyDone=False, '.caCertHashes:list', '.caCertHashes[]:str', '.certificateKey:str', '.changed:bool',
    '.changes:list', '.changes[]:str', .command=init, '.controlPlane.kubeconfig:str', '.controlPlane.runBy:str', '.controlPlane.versions.etcd:str',
    '.controlPlane.versions.kube-apiserver:str', '.controlPlane.versions.kube-controller-manager:str', '.controlPlane.versions.kube-scheduler:str',
    '.controlPlane.versions:dict', '.controlPlane:dict', '.dryRun:bool', '.endpoint:str', .error, .formatVersion=1, '.joinCommands.worker:str',
    '.joinCommands:dict', '.joinctl:str', .node, .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True',
    '.phases[].seconds:number', '.phases[]:dict', '.seconds:number', '.token:str', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  cat /var/lib/plane/.joinctl/init.json: [exit code 0, .alreadyDone=False, '.caCertHashes:list', '.caCertHashes[]:str',
    '.changed:bool', '.changes:list', '.changes[]:str', .command=init, '.controlPlane.kubeconfig:str', '.controlPlane.runBy:str',
    '.controlPlane.versions.etcd:str', '.controlPlane.versions.kube-apiserver:str', '.controlPlane.versions.kube-controller-manager:str',
    '.controlPlane.versions.kube-scheduler:str', '.controlPlane.versions:dict', '.controlPlane:dict', '.dryRun:bool',
    '.endpoint:str', .error, .formatVersion=1, '.joinctl:str', .node, .ok=True, '.phases:list', '.phases[].name:str',
    '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict', '.seconds:number', '.warnings:list', '.whole:bool',
    '.wouldChange:bool']
  joinctl token create --kubeconfig /var/lib/plane/admin.conf --description a --print-join-command -o json: [exit code
      0, .apiVersion=output.kubeadm.k8s.io/v1alpha3, '.description:str', '.expires:str', '.groups:list', '.groups[]:str',
    '.joinCommand:str', .kind=BootstrapToken, '.token:str', '.usages:list', '.usages[]:str']
  joinctl token create --kubeconfig /var/lib/plane/admin.conf sample.0123456789abcdef -o json: [exit code 1, .error.code=TokenExists,
    .error.exitCode=1, .error.phase, '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=TokenExists',
    '.error.problems[].detail:list', '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error',
    '.error.problems[].source', '.error.problems[]:dict', '.error:dict', .ok=False]
  joinctl token list --kubeconfig /var/lib/plane/admin.conf -o json: [exit code 0, .apiVersion=output.kubeadm.k8s.io/v1alpha3,
    '.description:str', '.expires:str', '.groups:list', '.groups[]:str', .kind=BootstrapToken, '.token:str', '.usages:list',
    '.usages[]:str']
  joinctl token delete --kubeconfig /var/lib/plane/admin.conf absent: [exit code 1]
  ? joinctl join 10.77.0.11:6443 --token sample.0123456789abcdef --cri-socket /run/none.sock --ignore-preflight-errors=all
    -o json
  : [exit code 3, .alreadyDone=False, '.changed:bool', '.changes:list', .command=join, '.dryRun:bool', .error.code=NoPin,
    .error.exitCode=3, '.error.phase:str', '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=NoPin',
    '.error.problems[].detail:list', '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error',
    '.error.problems[].source', '.error.problems[]:dict', '.error:dict', .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool',
    '.node.name:str', '.node:dict', .ok=False, '.phases:list', '.phases[].name:str', '.phases[].ok=False', '.phases[].seconds:number',
    '.phases[]:dict', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  ? joinctl join 10.77.0.11:6443 --token sample.0123456789abcdef --cri-socket /run/none.sock --ignore-preflight-errors=all
    --discovery-token-ca-cert-hash sha256:0000000000000000000000000000000000000000000000000000000000000000 -o json
  : [exit code 4, .alreadyDone=False, '.changed:bool', '.changes:list', .command=join, '.dryRun:bool', .error.code=WrongPin,
    .error.exitCode=4, '.error.phase:str', '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=WrongPin',
    '.error.problems[].detail:list', '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error',
    '.error.problems[].source', '.error.problems[]:dict', '.error:dict', .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool',
    '.node.name:str', '.node:dict', .ok=False, '.phases:list', '.phases[].name:str', '.phases[].ok=False', '.phases[].seconds:number',
    '.phases[]:dict', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  ? joinctl join 10.77.0.11:6443 --token sample.0123456789abcdef --cri-socket /run/none.sock --ignore-preflight-errors=all
    --discovery-token-unsafe-skip-ca-verification --node-taint a=b:NoSchedule --provider-id a://b --patches patches --skip-phases
    preflight,kubelet-wait-bootstrap -o json
  : [exit code 0, .alreadyDone=False, '.changed:bool', '.changes:list', '.changes[]:str', .command=join, '.dryRun:bool',
    .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.labels:dict', '.node.name:str', '.node.providerID:str',
    '.node.taints:list', '.node.taints[].effect:str', '.node.taints[].key:str', '.node.taints[].value:str', '.node.taints[]:dict',
    '.node.uid:str', '.node:dict', .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number',
    '.phases[]:dict', '.seconds:number', '.warnings:list', '.warnings[].cause:str', '.warnings[].code=Service-Kubelet',
    '.warnings[].detail:list', '.warnings[].fix:str', '.warnings[].line', '.warnings[].severity=warning', '.warnings[].source',
    '.warnings[]:dict', '.whole:bool', '.wouldChange:bool']
  cat /run/joinctl/join.json: [exit code 0, .alreadyDone=False, '.changed:bool', '.changes:list', '.changes[]:str', .command=join,
    '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.labels:dict', '.node.name:str',
    '.node.providerID:str', '.node.taints:list', '.node.taints[].effect:str', '.node.taints[].key:str', '.node.taints[].value:str',
    '.node.taints[]:dict', '.node.uid:str', '.node:dict', .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True',
    '.phases[].seconds:number', '.phases[]:dict', '.seconds:number', '.warnings:list', '.warnings[].cause:str', '.warnings[].code=Service-Kubelet',
    '.warnings[].detail:list', '.warnings[].fix:str', '.warnings[].line', '.warnings[].severity=warning', '.warnings[].source',
    '.warnings[]:dict', '.whole:bool', '.wouldChange:bool']
  flock /run/joinctl/lock joinctl reset --force -o json: [exit code 5, .alreadyDone=False, '.changed:bool', '.changes:list',
    .command=reset, '.dryRun:bool', .error.code=AlreadyRunning, .error.exitCode=5, .error.phase, '.error.problems:list',
    '.error.problems[].cause:str', '.error.problems[].code=AlreadyRunning', '.error.problems[].detail:list', '.error.problems[].fix:str',
    '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict',
    '.error:dict', .formatVersion=1, '.joinctl:str', '.node.name:str', '.node:dict', .ok=False, '.phases:list', '.seconds:number',
    '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl doctor --kubeconfig /var/lib/plane/admin.conf -o json: [exit code 2, '.checks:list', '.checks[].name:str', '.checks[].skipped',
    '.checks[].skipped:str', '.checks[].status:str', '.checks[]:dict', '.findings:list', '.findings[].cause:str', '.findings[].check:str',
    '.findings[].code=CRI', '.findings[].code=DaemonSetNowhere', '.findings[].code=EtcdUnreachable', '.findings[].code=NodeNotReady',
    '.findings[].detail:list', '.findings[].fix:str', '.findings[].line', '.findings[].severity=error', '.findings[].severity=warning',
    '.findings[].source', '.findings[]:dict', .ok=False]
  mkdir -p /etc/kubernetes/manifests; cp /var/lib/plane/manifests/etcd.yaml /etc/kubernetes/manifests: [exit code 0]
  joinctl etcd members --cert-dir /var/lib/plane/pki -o json: [exit code 0, .formatVersion=1, '.healthyVoters:number',
    '.members:list', '.members[].clientURLs:list', '.members[].clientURLs[]:str', '.members[].databaseBytes:number', '.members[].health:str',
    '.members[].id:str', '.members[].name:str', '.members[].peerURLs:list', '.members[].peerURLs[]:str', '.members[].role:str',
    '.members[].version:str', '.members[]:dict', .ok=True, '.quorum:number']
  joinctl etcd remove node1 --cert-dir /var/lib/plane/pki -o json: [exit code 2, .error.code=EtcdLastMember, .error.exitCode=2,
    .error.phase, '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=EtcdLastMember', '.error.problems[].detail:list',
    '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source',
    '.error.problems[]:dict', '.error:dict', .ok=False]
  ? cd /var/lib/plane/pki/etcd; etcdctl --cacert ca.crt --cert peer.crt --key peer.key --endpoints $(sed -n 's/.*--advertise-client-urls=//p'
    ../../manifests/etcd.yaml) member add new --learner --peer-urls https://127.0.0.1:9 | awk '/added/ {print $2}' >/run/learner
  : [exit code 0]
  joinctl etcd remove $(cat /run/learner) --cert-dir /var/lib/plane/pki -o json: [exit code 0, '.dryRun:bool', .formatVersion=1,
    .ok=True, '.removed.clientURLs:list', .removed.databaseBytes, '.removed.health:str', '.removed.id:str', '.removed.name:str',
    '.removed.peerURLs:list', '.removed.peerURLs[]:str', '.removed.role:str', .removed.version, '.removed:dict']
  rm /etc/kubernetes/manifests/etcd.yaml; joinctl reset --force --data-dir /var/lib/plane -o json: [exit code 0, .alreadyDone=False,
    '.changed:bool', '.changes:list', '.changes[]:str', .command=reset, '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str',
    .node, .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict',
    '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl reset --force --cri-socket /run/none.sock --skip-phases cleanup-node -o json: [exit code 0, .alreadyDone=False,
    '.changed:bool', '.changes:list', .command=reset, '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.node.name:str',
    '.node:dict', .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict',
    '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  cat /run/joinctl/reset.json: [exit code 0, .alreadyDone=False, '.changed:bool', '.changes:list', .command=reset, '.dryRun:bool',
    .error, .formatVersion=1, '.joinctl:str', '.node.name:str', '.node:dict', .ok=True, '.phases:list', '.phases[].name:str',
    '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict', '.seconds:number', '.warnings:list', '.whole:bool',
    '.wouldChange:bool']
node:
  joinctl diff -o json: [exit code 0, .alreadyDone=False, '.changed:bool', '.changes:list', .command=diff, '.differences:list',
    '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict',
    .ok=True, '.phases:list', '.restarts:list', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl diff --patches patches --node-label a=b -o json: [exit code 6, .alreadyDone=False, '.changed:bool', '.changes:list',
    .command=diff, '.differences:list', '.differences[].fields:list', '.differences[].fields[].field:str', '.differences[].fields[].line',
    '.differences[].fields[].line:number', '.differences[].fields[].new', '.differences[].fields[].new:number', '.differences[].fields[].new:str',
    '.differences[].fields[].old', '.differences[].fields[].old:number', '.differences[].fields[].old:str', '.differences[].fields[].source',
    '.differences[].fields[].source:str', '.differences[].fields[]:dict', '.differences[].handEdit:bool', '.differences[].restarts',
    '.differences[].restarts:str', '.differences[].subject:str', '.differences[]:dict', '.dryRun:bool', .error, .formatVersion=1,
    '.joinctl:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict', .ok=True, '.phases:list', '.restarts:list',
    '.restarts[]:str', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl apply --patches patches -o json: [exit code 1, .alreadyDone=False, '.changed:bool', '.changes:list', .command=apply,
    '.differences:list', '.differences[].fields:list', '.differences[].fields[].field:str', '.differences[].fields[].line',
    '.differences[].fields[].line:number', '.differences[].fields[].new', '.differences[].fields[].new:number', '.differences[].fields[].new:str',
    '.differences[].fields[].old', '.differences[].fields[].old:number', '.differences[].fields[].source', '.differences[].fields[].source:str',
    '.differences[].fields[]:dict', '.differences[].handEdit:bool', '.differences[].restarts:str', '.differences[].subject:str',
    '.differences[]:dict', '.dryRun:bool', .error.code=NotConfirmed, .error.exitCode=1, .error.phase, '.error.problems:list',
    '.error.problems[].cause:str', '.error.problems[].code=NotConfirmed', '.error.problems[].detail:list', '.error.problems[].fix:str',
    '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict',
    '.error:dict', .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict', .ok=False,
    '.phases:list', '.restarts:list', '.restarts[]:str', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl apply phase node --yes --node-label example.com/a=b -o json: [exit code 0, .alreadyDone=False, '.changed:bool',
    '.changes:list', '.changes[]:str', .command=apply, '.differences:list', '.differences[].fields:list', '.differences[].fields[].field:str',
    '.differences[].fields[].line', '.differences[].fields[].new:str', '.differences[].fields[].old', '.differences[].fields[].old:str',
    '.differences[].fields[].source:str', '.differences[].fields[]:dict', '.differences[].handEdit:bool', '.differences[].restarts',
    '.differences[].subject:str', '.differences[]:dict', '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool',
    '.node.name:str', '.node:dict', .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number',
    '.phases[]:dict', '.restarts:list', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl rollback -o json: [exit code 1, .alreadyDone=False, '.changed:bool', '.changes:list', .command=rollback, '.differences:list',
    '.differences[].fields:list', '.differences[].fields[].field:str', '.differences[].fields[].line', '.differences[].fields[].new',
    '.differences[].fields[].old:str', '.differences[].fields[].source', '.differences[].fields[]:dict', '.differences[].handEdit:bool',
    '.differences[].restarts', '.differences[].subject:str', '.differences[]:dict', '.dryRun:bool', .error.code=NotConfirmed,
    .error.exitCode=1, .error.phase, '.error.problems:list', '.error.problems[].cause:str', '.error.problems[].code=NotConfirmed',
    '.error.problems[].detail:list', '.error.problems[].fix:str', '.error.problems[].line', '.error.problems[].severity=error',
    '.error.problems[].source', '.error.problems[]:dict', '.error:dict', .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool',
    '.node.name:str', '.node:dict', .ok=False, '.phases:list', '.restarts:list', '.seconds:number', '.warnings:list',
    '.whole:bool', '.wouldChange:bool']
  joinctl rollback --yes -o json: [exit code 0, .alreadyDone=False, '.changed:bool', '.changes:list', '.changes[]:str',
    .command=rollback, '.differences:list', '.differences[].fields:list', '.differences[].fields[].field:str', '.differences[].fields[].line',
    '.differences[].fields[].new', '.differences[].fields[].old:str', '.differences[].fields[].source', '.differences[].fields[]:dict',
    '.differences[].handEdit:bool', '.differences[].restarts', '.differences[].subject:str', '.differences[]:dict', '.dryRun:bool',
    .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict', .ok=True, '.phases:list',
    '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict', '.restarts:list', '.seconds:number',
    '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl rollback --yes --output json: [exit code 2, .alreadyDone=False, '.changed:bool', '.changes:list', .command=rollback,
    '.dryRun:bool', .error.code=NothingToRollBack, .error.exitCode=2, .error.phase, '.error.problems:list', '.error.problems[].cause:str',
    '.error.problems[].code=NothingToRollBack', '.error.problems[].detail:list', '.error.problems[].fix:str', '.error.problems[].line',
    '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict', '.error:dict', .formatVersion=1,
    '.joinctl:str', .node, .ok=False, '.phases:list', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl adopt --dry-run -o json: [exit code 0, .alreadyDone=True, '.changed:bool', '.changes:list', .command=adopt,
    '.differences:list', '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.name:str',
    '.node:dict', .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict',
    '.restarts:list', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl upgrade plan v1.34.4 --ignore-preflight-errors=SystemVerification,CRI -o json: [exit code 2, .apiVersion=output.kubeadm.k8s.io/v1alpha3,
    '.availableUpgrades:list', '.availableUpgrades[].components:list', '.availableUpgrades[].components[].currentVersion:str',
    '.availableUpgrades[].components[].name:str', '.availableUpgrades[].components[].newVersion:str', '.availableUpgrades[].components[].nodeName:str',
    '.availableUpgrades[].components[]:dict', '.availableUpgrades[].description:str', '.availableUpgrades[]:dict', '.configVersions:list',
    '.configVersions[].currentVersion:str', '.configVersions[].group:str', '.configVersions[].manualUpgradeRequired:bool',
    '.configVersions[].preferredVersion:str', '.configVersions[]:dict', '.findings:list', '.findings[].cause:str', '.findings[].code=CRI',
    '.findings[].code=ImagePull', '.findings[].detail:list', '.findings[].fix:str', '.findings[].line', '.findings[].severity=error',
    '.findings[].severity=warning', '.findings[].source', '.findings[]:dict', .kind=UpgradePlan, .ok=False]
  joinctl certs check-expiration -o json: [exit code 0, .apiVersion=output.kubeadm.k8s.io/v1alpha3, '.certificateAuthorities:list',
    '.certificateAuthorities[].expirationDate:str', '.certificateAuthorities[].externallyManaged:bool', '.certificateAuthorities[].missing:bool',
    '.certificateAuthorities[].name:str', '.certificateAuthorities[].residualTime:number', '.certificateAuthorities[]:dict',
    '.certificates:list', '.certificates[].caName:str', '.certificates[].expirationDate:str', '.certificates[].externallyManaged:bool',
    '.certificates[].missing:bool', '.certificates[].name:str', '.certificates[].residualTime:number', '.certificates[]:dict',
    .kind=CertificateExpirationInfo]
  joinctl certs renew etcd-healthcheck-client -o json: [exit code 0, .alreadyDone=False, '.certificates:list', '.certificates[].name:str',
    '.certificates[].outcome:str', '.certificates[]:dict', '.changed:bool', '.changes:list', '.changes[]:str', .command=renew,
    '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict',
    .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict',
    '.seconds:number', '.warnings:list', '.warnings[].cause:str', '.warnings[].code=CertificateExpiring', '.warnings[].detail:list',
    '.warnings[].fix:str', '.warnings[].line', '.warnings[].severity=warning', '.warnings[].source', '.warnings[]:dict',
    '.whole:bool', '.wouldChange:bool']
  joinctl etcd defrag -o json: [exit code 0, '.changes:list', '.changes[]:str', '.dryRun:bool', .formatVersion=1, '.members:list',
    '.members[].clientURLs:list', '.members[].clientURLs[]:str', '.members[].databaseBytes:number', '.members[].health:str',
    '.members[].id:str', '.members[].name:str', '.members[].peerURLs:list', '.members[].peerURLs[]:str', '.members[].role:str',
    '.members[].version:str', '.members[]:dict', .ok=True]
  joinctl etcd snapshot /var/lib/new.tar --with-pki -o json: [exit code 0, '.bytes:number', '.clusterID:str', '.etcdVersion:str',
    '.file:str', .formatVersion=1, '.member:str', .ok=True, '.removed:list', '.revision:number', '.sha256:str', '.withPKI:bool']
  joinctl etcd restore /var/lib/new.tar -o json: [exit code 1, .alreadyDone=False, '.changed:bool', '.changes:list', .command=etcd
      restore, '.dryRun:bool', .error.code=NotConfirmed, .error.exitCode=1, .error.phase, '.error.problems:list', '.error.problems[].cause:str',
    '.error.problems[].code=NotConfirmed', '.error.problems[].detail:list', '.error.problems[].fix:str', '.error.problems[].line',
    '.error.problems[].severity=error', '.error.problems[].source', '.error.problems[]:dict', '.error:dict', '.etcd.bump:number',
    '.etcd.others:list', '.etcd.othersShutOut:bool', '.etcd.revision:number', '.etcd:dict', .formatVersion=1, '.joinctl:str',
    '.lost:list', '.lost[]:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict', .ok=False, '.phases:list',
    '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl etcd restore good.yaml -o json: [exit code 3, .alreadyDone=False, '.changed:bool', '.changes:list', .command=etcd
      restore, '.dryRun:bool', .error.code=SnapshotUnreadable, .error.exitCode=3, .error.phase, '.error.problems:list',
    '.error.problems[].cause:str', '.error.problems[].code=SnapshotUnreadable', '.error.problems[].detail:list', '.error.problems[].fix:str',
    '.error.problems[].line', '.error.problems[].severity=error', '.error.problems[].source:str', '.error.problems[]:dict',
    '.error:dict', .formatVersion=1, '.joinctl:str', '.node.controlPlane:bool', '.node.name:str', '.node:dict', .ok=False,
    '.phases:list', '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
  joinctl etcd recover -o json: [exit code 0, .alreadyDone=True, '.changed:bool', '.changes:list', .command=etcd recover,
    '.dryRun:bool', .error, .formatVersion=1, '.joinctl:str', '.lost:list', '.node.controlPlane:bool', '.node.name:str',
    '.node:dict', .ok=True, '.phases:list', '.phases[].name:str', '.phases[].ok=True', '.phases[].seconds:number', '.phases[]:dict',
    '.seconds:number', '.warnings:list', '.whole:bool', '.wouldChange:bool']
