commands:
  ? ''
  : switches: []
    values: [--v, -v, --vmodule, --rootfs]
    shown: [--v, -v, --rootfs]
    choices: []
  init:
    switches: [--dry-run, --upload-certs, --skip-token-print, --skip-certificate-key-print, --print-manifest, --disable-agent,
      --foreground]
    values: [--config, --cri-socket, --ignore-preflight-errors, --skip-phases, --output, -o, --apiserver-advertise-address,
      --apiserver-bind-port, --certificate-key, --certificate-key-file, --token, --token-file, --patches, --node-name,
      --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider, --apiserver-cert-extra-sans, --cert-dir,
      --control-plane-endpoint, --feature-gates, --image-repository, --kubernetes-version, --pod-network-cidr, --service-cidr,
      --service-dns-domain, --token-ttl, --kubeconfig, --kubeconfig-dir, --data-dir, --bin-dir, --apiserver-extra-args,
      --controller-manager-extra-args, --scheduler-extra-args]
    shown: [--config, --cri-socket, --dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --apiserver-advertise-address,
      --apiserver-bind-port, --certificate-key, --certificate-key-file, --token, --token-file, --patches, --node-name,
      --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider, --apiserver-cert-extra-sans, --cert-dir,
      --control-plane-endpoint, --feature-gates, --image-repository, --kubernetes-version, --pod-network-cidr, --service-cidr,
      --service-dns-domain, --token-ttl, --upload-certs, --skip-token-print, --skip-certificate-key-print, --kubeconfig,
      --kubeconfig-dir, --print-manifest, --disable-agent, --data-dir, --bin-dir, --foreground]
    choices: [text, json]
  join:
    switches: [--dry-run, --control-plane, --discovery-token-unsafe-skip-ca-verification]
    values: [--config, --cri-socket, --ignore-preflight-errors, --skip-phases, --output, -o, --apiserver-advertise-address,
      --apiserver-bind-port, --certificate-key, --certificate-key-file, --token, --token-file, --patches, --node-name,
      --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider, --discovery-file, --discovery-token, --discovery-token-ca-cert-hash,
      --tls-bootstrap-token, --wait-for-cluster]
    shown: [--config, --cri-socket, --dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --apiserver-advertise-address,
      --apiserver-bind-port, --certificate-key, --certificate-key-file, --token, --token-file, --patches, --node-name,
      --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider, --control-plane, --discovery-file, --discovery-token,
      --discovery-token-ca-cert-hash, --discovery-token-unsafe-skip-ca-verification, --tls-bootstrap-token, --wait-for-cluster]
    choices: [text, json]
  reset:
    switches: [--dry-run, --cleanup-tmp-dir, --delete-node, --force, -f]
    values: [--config, --cri-socket, --ignore-preflight-errors, --skip-phases, --output, -o, --cert-dir, --data-dir, --kubeconfig]
    shown: [--config, --cri-socket, --dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --cert-dir, --cleanup-tmp-dir,
      --data-dir, --delete-node, --force, -f, --kubeconfig]
    choices: [text, json]
  cloud-init:
    switches: [--init]
    values: [--format, --secrets, --token-command, --certificate-key-command, --ca-key-command, --install-from, --install-sha256]
    shown: [--init, --format, --secrets, --token-command, --certificate-key-command, --ca-key-command, --install-from,
      --install-sha256]
    choices: [cloud-config, sh]
  doctor:
    switches: [--strict]
    values: [--kubeconfig, --expiry-days, --output, -o]
    shown: [--kubeconfig, --expiry-days, --strict, --output, -o]
    choices: [text, json]
  completion:
    switches: []
    values: []
    shown: []
    choices: []
  version:
    switches: []
    values: [--output, -o]
    shown: [--output, -o]
    choices: [text, short, json, yaml]
  token:
    switches: [--dry-run]
    values: [--kubeconfig]
    shown: [--kubeconfig, --dry-run]
    choices: []
  token create:
    switches: [--print-join-command, --dry-run]
    values: [--certificate-key, --config, --description, --groups, --ttl, --usages, --kubeconfig, --output, -o]
    shown: [--certificate-key, --config, --description, --groups, --print-join-command, --ttl, --usages, --kubeconfig,
      --dry-run, --output, -o]
    choices: [text, json]
  token list:
    switches: [--dry-run, --allow-missing-template-keys, --show-managed-fields]
    values: [--kubeconfig, --output, -o]
    shown: [--kubeconfig, --output, -o]
    choices: [text, json, yaml]
  token delete:
    switches: [--dry-run]
    values: [--kubeconfig]
    shown: [--kubeconfig, --dry-run]
    choices: []
  token generate:
    switches: [--dry-run]
    values: [--kubeconfig]
    shown: []
    choices: []
  certs:
    switches: []
    values: []
    shown: []
    choices: []
  certs certificate-key:
    switches: []
    values: []
    shown: []
    choices: []
  certs new-cluster:
    switches: []
    values: [--encryption-algorithm, --ca-validity, --output, -o]
    shown: [--encryption-algorithm, --ca-validity, --output, -o]
    choices: [text, json]
  config:
    switches: []
    values: [--kubeconfig]
    shown: []
    choices: []
  config validate:
    switches: [--allow-experimental-api]
    values: [--config, --patches, --kubernetes-version, --ignore-preflight-errors, --output, -o, --kubeconfig]
    shown: [--config, --patches, --kubernetes-version, --ignore-preflight-errors, --output, -o]
    choices: [text, json]
  config migrate:
    switches: [--allow-experimental-api]
    values: [--old-config, --new-config, --kubeconfig]
    shown: [--old-config, --new-config]
    choices: []
  config print:
    switches: []
    values: []
    shown: []
    choices: []
  config print init-defaults:
    switches: []
    values: [--component-configs, --kubeconfig]
    shown: [--component-configs]
    choices: []
  config print join-defaults:
    switches: []
    values: [--kubeconfig]
    shown: []
    choices: []
  config print reset-defaults:
    switches: []
    values: [--kubeconfig]
    shown: []
    choices: []
  config images:
    switches: []
    values: []
    shown: []
    choices: []
  config images list:
    switches: []
    values: [--config, --kubernetes-version, --image-repository, --feature-gates, --kubeconfig, --output, -o]
    shown: [--config, --kubernetes-version, --image-repository, --feature-gates, --output, -o]
    choices: [text, json, yaml]
  config images pull:
    switches: []
    values: [--config, --kubernetes-version, --image-repository, --feature-gates, --kubeconfig, --cri-socket]
    shown: [--config, --kubernetes-version, --image-repository, --feature-gates, --cri-socket]
    choices: []
  patches:
    switches: []
    values: []
    shown: []
    choices: []
  patches diff:
    switches: [--control-plane]
    values: [--patches, --config, --kubernetes-version, --ignore-preflight-errors]
    shown: [--patches, --config, --control-plane, --kubernetes-version, --ignore-preflight-errors]
    choices: []
  etcd:
    switches: []
    values: []
    shown: []
    choices: []
  etcd members:
    switches: []
    values: [--cert-dir, --kubeconfig, --output, -o]
    shown: [--cert-dir, --kubeconfig, --output, -o]
    choices: [text, json]
  etcd remove:
    switches: [--force, -f, --dry-run]
    values: [--cert-dir, --kubeconfig, --output, -o]
    shown: [--force, -f, --dry-run, --cert-dir, --kubeconfig, --output, -o]
    choices: [text, json]
phases:
  init: [preflight, certs, certs/ca, certs/apiserver, certs/apiserver-kubelet-client, certs/front-proxy-ca, certs/front-proxy-client,
    certs/etcd-ca, certs/etcd-server, certs/etcd-peer, certs/etcd-healthcheck-client, certs/apiserver-etcd-client, certs/sa,
    kubeconfig, kubeconfig/admin, kubeconfig/super-admin, kubeconfig/kubelet, kubeconfig/controller-manager, kubeconfig/scheduler,
    etcd, etcd/local, control-plane, control-plane/apiserver, control-plane/controller-manager, control-plane/scheduler,
    kubelet-config, register, start-processes, wait-control-plane, complete-node, upload-config, upload-config/kubeadm,
    upload-config/kubelet, upload-certs, mark-control-plane, bootstrap-token, kubelet-wait-bootstrap, kubelet-finalize,
    kubelet-finalize/enable-client-cert-rotation, addon, addon/coredns, addon/kube-proxy, show-join-command, kubelet-start,
    kubelet-finalize/experimental-cert-rotation]
  join: [preflight, control-plane-prepare, control-plane-prepare/download-certs, control-plane-prepare/certs, control-plane-prepare/kubeconfig,
    control-plane-prepare/control-plane, check-etcd, kubelet-config, register, etcd-join, mark-control-plane, wait-control-plane,
    kubelet-wait-bootstrap, kubelet-start, control-plane-join, control-plane-join/etcd, control-plane-join/mark-control-plane]
  reset: [preflight, stop-processes, remove-data, delete-node, remove-etcd-member, cleanup-node]
identifiers:
  ConfigUnreadable: ['3']
  EmptyConfig: ['3']
  InvalidDocument: ['3']
  UnknownKind: ['3', warning]
  DuplicateKind: ['3']
  UnknownAPIVersion: ['3']
  RetiredAPIVersion: ['3']
  UnknownField: ['3', warning]
  WrongType: ['3']
  ExtraArgsMap: ['3']
  UnrenderedTemplate: ['3']
  InvalidToken: ['3']
  InvalidPin: ['3']
  InvalidCertificateKey: ['3']
  InvalidAddress: ['3']
  InvalidSubnet: ['3']
  SubnetOverlap: ['3']
  NodeMaskMismatch: ['3']
  InvalidNodeName: ['3']
  InvalidLabel: ['3']
  RestrictedLabel: ['3']
  InvalidTaint: ['3']
  InvalidCRISocket: ['3']
  InvalidPath: ['3']
  InvalidImage: ['3']
  InvalidVersion: ['3']
  InvalidValue: ['3']
  ConflictingFields: ['3', warning]
  CertificateValidity: [warning]
  UnknownFlag: ['3', warning]
  UnknownFeatureGate: ['3', warning]
  LockedFeatureGate: ['3', warning]
  InvalidArgument: ['3']
  InvalidYAML: ['3']
  InputTooLarge: ['3']
  DuplicateKey: [warning]
  PatchUnreadable: ['3']
  PatchFolderEmpty: [warning]
  PatchFileName: ['3']
  PatchFileSkipped: [warning]
  InvalidPatch: ['3']
  PatchFailed: ['3']
  PatchChangesIdentity: ['3']
  PatchContainerWithoutImage: ['3']
  PatchReplacesCommand: [warning]
  PatchReplacesTaints: [warning]
  PartialEvictionHard: [warning]
  InvalidFlag: ['3']
  UnknownPhase: ['3']
  SecretFile: ['3']
  InvalidKubeconfig: ['3']
  NoDiscovery: ['3']
  NoPin: ['3']
  KubernetesVersion: ['3', warning]
  ProviderIDConflict: ['3']
  TaintsOverridden: [warning]
  SharedNodeValue: [warning]
  WrongPin: ['4']
  WrongToken: ['4']
  UnknownToken: ['4', '5']
  CertificatesExpired: ['4', '5']
  NoClusterConfig: ['4', '5']
  NoClusterInfo: ['5']
  ClusterInfoChanged: ['4']
  ServerUntrusted: ['4']
  CertificateDates: ['4']
  ClockSkew: ['2', warning]
  Unauthorized: ['4']
  Forbidden: ['4']
  ApiRefused: ['1']
  Unreachable: ['5']
  ProxyInTheWay: ['5']
  CSRNotApproved: ['5']
  CSRNotSigned: ['5']
  CSRDenied: ['4']
  NoControlPlaneEndpoint: ['2']
  SharedCertificates: ['2']
  OtherCluster: ['2']
  OtherNode: ['2']
  OtherRole: ['2']
  Downgrade: ['2']
  NodeInUse: ['2']
  NodeProviderID: ['2']
  LeftoverNode: ['2']
  NodeDiffers: ['1']
  NodeReplaced: ['1']
  NodeNotReporting: ['5']
  KubeletUnhealthy: ['5']
  ComponentUnhealthy: ['5']
  Timeout: ['5']
  PhaseNeeded: ['1']
  AlreadyRunning: ['5']
  Interrupted: ['1']
  UndoFailed: [warning]
  UnreadableRecord: ['1']
  FileAccess: ['1']
  ProgramMissing: ['1']
  ProgramFailed: ['1']
  InternalError: ['1']
  EndpointNotReady: [warning]
  KubeletWrapped: [warning]
  IsPrivilegedUser: ['2']
  NumCPU: ['2']
  Mem: ['2']
  CRI: ['2']
  SystemVerification: ['2']
  KubeletVersion: ['2']
  Port-N: ['2']
  FileAvailable-PATH: ['2']
  DirAvailable-PATH: ['2']
  FileContent-PATH: ['2']
  FileExisting-PROGRAM: ['2']
  Swap: [warning]
  Hostname: [warning]
  Firewalld: [warning]
  Service-Kubelet: [warning]
  HTTPProxy: [warning]
  HTTPProxyCIDR: [warning]
  CRIDisabled: ['2']
  CgroupDriver: ['2']
  KubeletSkew: ['2']
  SandboxImage: [warning]
  ImagePull: ['2', '1']
  DiskFull: ['2', '1']
  SeveralRuntimes: ['3']
  NoDefaultAddress: ['1']
  PodsLeft: ['1']
  KubeletCrashing: ['1']
  ComponentCrashing: ['1']
  ComponentNotStarting: ['1']
  KubeletStopped: ['2']
  CertificateExpired: ['2']
  CertificateUnreadable: ['2']
  EtcdMemberDead: ['2', '2']
  DuplicateProviderID: ['2']
  ControlPlaneUnlabelled: ['2']
  DaemonSetNowhere: ['2']
  CertificateExpiring: [warning]
  EtcdLearner: [warning]
  NodeNotReady: [warning]
  NodeUninitialized: [warning]
  ControlPlaneUntainted: [warning]
  PodOnControlPlane: [warning]
  MissingCA: ['2']
  InvalidCertificate: ['2']
  ExternalCAIncomplete: ['2']
  ForeignKubeconfig: ['2']
  WrongCertificateKey: ['4']
  IncompleteSharedCertificates: ['2']
  UnsupportedFeatureGate: ['3']
  EtcdCredentials: ['2']
  EtcdUnreachable: ['5']
  EtcdRefused: ['5']
  EtcdLearnerInTheWay: ['5']
  EtcdNotStarted: ['5']
  EtcdNameTaken: ['2']
  EtcdForeignData: ['2']
  EtcdMemberRemoved: ['1']
  EtcdMemberRemains: ['2', warning]
  EtcdDataKept: [warning]
  EtcdManifest: ['1']
  EtcdMemberAlive: ['2']
  EtcdQuorumAtRisk: ['2']
  EtcdLastMember: ['2']
  EtcdNoQuorum: ['2', warning]
  EtcdUnknownMember: ['3']
  ExternalEtcdVersion: ['2']
  ExternalEtcdClientCertificates: ['2']
  StillMounted: ['1']
  UnsafeFolder: ['3']
  NodeNotOurs: ['2']
  NotConfirmed: ['1']
  IgnoredDocument: [warning]
  TokenExists: ['1']
  TokenNotFound: ['1']
  TemplateValueMissing: ['3']
  InstanceDataMissing: ['3']
  ProviderIDUnknown: ['3']
  InvalidSecrets: ['3']
  SecretsInUserData: [warning]
  UserDataTooLarge: [warning]
  NotCarried: [warning]
  NotInstalled: ['2']
  DownloadFailed: ['5']
  ChecksumMismatch: ['4']
  SecretCommandFailed: [warning]
  OtherCA: ['2']
  CAKeyMissing: ['3']
  PatchNotApplicable: [warning, '3']
  NoFreePort: ['2']
  OtherUser: ['2']
  StillRunning: ['1', '2']
  NotRunning: ['1']
python:
  joinctl:__version__:
    parameters: null
    attributes: {}
  joinctl.errors:JoinctlError:
    parameters:
    - [problems, VAR_POSITIONAL, null]
    attributes: {code: null, exit_code: null}
  joinctl.errors:PreflightError:
    parameters:
    - [problems, VAR_POSITIONAL, null]
    attributes: {code: null, exit_code: null}
  joinctl.errors:InputError:
    parameters:
    - [problems, VAR_POSITIONAL, null]
    attributes: {code: null, exit_code: null}
  joinctl.errors:TrustError:
    parameters:
    - [problems, VAR_POSITIONAL, null]
    attributes: {code: null, exit_code: null}
  joinctl.errors:DeadlineError:
    parameters:
    - [problems, VAR_POSITIONAL, null]
    attributes: {code: null, exit_code: null}
  joinctl.errors:Problem:
    parameters:
    - [code, KEYWORD_ONLY, required]
    - [cause, KEYWORD_ONLY, required]
    - [fix, KEYWORD_ONLY, '''''']
    - [source, KEYWORD_ONLY, None]
    - [warning, KEYWORD_ONLY, 'False']
    - [detail, KEYWORD_ONLY, ()]
    attributes: {cause: null, code: null, detail: null, fix: null, source: null, warning: null}
  joinctl.errors:Source:
    parameters:
    - [name, POSITIONAL_OR_KEYWORD, required]
    - [line, POSITIONAL_OR_KEYWORD, None]
    attributes: {line: null, name: null}
  joinctl.versions:Version:
    parameters:
    - [major, POSITIONAL_OR_KEYWORD, required]
    - [minor, POSITIONAL_OR_KEYWORD, required]
    - [patch, POSITIONAL_OR_KEYWORD, '0']
    - [suffix, POSITIONAL_OR_KEYWORD, '''''']
    attributes:
      find:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [text, POSITIONAL_OR_KEYWORD, required]
      major: null
      minor: null
      parse:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [text, POSITIONAL_OR_KEYWORD, required]
      patch: null
      series: null
      suffix: null
  joinctl.waiting:until:
    parameters:
    - [probe, POSITIONAL_OR_KEYWORD, required]
    - [timeout, KEYWORD_ONLY, required]
    - [interval, KEYWORD_ONLY, '0.1']
    attributes: {}
  joinctl.waiting:NotYet:
    parameters:
    - [cause, POSITIONAL_OR_KEYWORD, required]
    - [code, KEYWORD_ONLY, '''Timeout''']
    - [fix, KEYWORD_ONLY, '''''']
    - [detail, KEYWORD_ONLY, ()]
    attributes: {}
  joinctl.wants:File:
    parameters:
    - [path, KEYWORD_ONLY, required]
    - [content, KEYWORD_ONLY, required]
    - [mode, KEYWORD_ONLY, '384']
    - [parent_mode, KEYWORD_ONLY, '493']
    - [opaque, KEYWORD_ONLY, 'False']
    attributes: {content: null, mode: null, opaque: null, parent_mode: null, path: null}
  joinctl.graph:Phase:
    parameters:
    - [name, KEYWORD_ONLY, required]
    - [help, KEYWORD_ONLY, required]
    - [run, KEYWORD_ONLY, required]
    - [after, KEYWORD_ONLY, ()]
    - [when, KEYWORD_ONLY, None]
    attributes: {after: null, help: null, name: null, run: null}
  joinctl.phases.run:Run:
    parameters: null
    attributes:
      on_failure:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [undo, POSITIONAL_OR_KEYWORD, required]
  joinctl.phases.join_run:JoinRun:
    parameters: null
    attributes:
      need:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [path, POSITIONAL_OR_KEYWORD, required]
      - [phase, POSITIONAL_OR_KEYWORD, required]
      node: null
      on_failure:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [undo, POSITIONAL_OR_KEYWORD, required]
  joinctl.objects.kubelet_config:SharedKubelet:
    parameters: null
    attributes: {}
  joinctl.kubelet.plan:KubeletPlan:
    parameters: null
    attributes: {}
  lab.lab:Lab:
    parameters:
    - [version, POSITIONAL_OR_KEYWORD, '''1.34.3''']
    - [family, KEYWORD_ONLY, '''ipv4''']
    - [joinctl, KEYWORD_ONLY, None]
    attributes:
      nodes:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [names, VAR_POSITIONAL, null]
      - [version, KEYWORD_ONLY, None]
  lab.cluster:Cluster:
    parameters: null
    attributes:
      init:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [lab, POSITIONAL_OR_KEYWORD, required]
      - [first, POSITIONAL_OR_KEYWORD, required]
      - [tool, KEYWORD_ONLY, '''kubeadm''']
      - [args, KEYWORD_ONLY, '(''--upload-certs'',)']
      - [config, VAR_KEYWORD, null]
      join:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [node, POSITIONAL_OR_KEYWORD, required]
      - [args, VAR_POSITIONAL, null]
      - [tool, KEYWORD_ONLY, '''joinctl''']
      - [control_plane, KEYWORD_ONLY, 'False']
      - [config, KEYWORD_ONLY, None]
      - [check, KEYWORD_ONLY, 'True']
      set_bait:
      - [self, POSITIONAL_OR_KEYWORD, required]
      watch:
      - [self, POSITIONAL_OR_KEYWORD, required]
  lab.cluster:taints:
    parameters:
    - [node, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
  lab.node:Node:
    parameters: null
    attributes:
      disconnect:
      - [self, POSITIONAL_OR_KEYWORD, required]
      install:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [version, POSITIONAL_OR_KEYWORD, required]
      - [programs, POSITIONAL_OR_KEYWORD, '(''kubeadm'', ''kubelet'', ''kubectl'')']
      read:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [path, POSITIONAL_OR_KEYWORD, required]
      reconnect:
      - [self, POSITIONAL_OR_KEYWORD, required]
      run:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [command, VAR_POSITIONAL, null]
      - [input, KEYWORD_ONLY, '''''']
      - [env, KEYWORD_ONLY, None]
      - [check, KEYWORD_ONLY, 'True']
      - [timeout, KEYWORD_ONLY, '360']
      seed:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [user_data, POSITIONAL_OR_KEYWORD, required]
      - [meta_data, POSITIONAL_OR_KEYWORD, None]
      start:
      - [self, POSITIONAL_OR_KEYWORD, required]
      stop:
      - [self, POSITIONAL_OR_KEYWORD, required]
      write:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [path, POSITIONAL_OR_KEYWORD, required]
      - [content, POSITIONAL_OR_KEYWORD, required]
      - [mode, KEYWORD_ONLY, '420']
  lab.watch:Watch:
    parameters: null
    attributes:
      bound:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [node, POSITIONAL_OR_KEYWORD, required]
      - [namespace, POSITIONAL_OR_KEYWORD, '''default''']
      first_version:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [node, POSITIONAL_OR_KEYWORD, required]
  joinctl.documents:Document:
    parameters:
    - [value, KEYWORD_ONLY, required]
    - [name, KEYWORD_ONLY, required]
    - [lines, KEYWORD_ONLY, required]
    - [problems, KEYWORD_ONLY, ()]
    attributes:
      lines: null
      locate:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [path, POSITIONAL_OR_KEYWORD, ()]
      name: null
      problems: null
      value: null
  joinctl.documents:dump:
    parameters:
    - [value, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
  joinctl.documents:dump_all:
    parameters:
    - [values, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
  joinctl.documents:load:
    parameters:
    - [data, POSITIONAL_OR_KEYWORD, required]
    - [name, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
  joinctl.documents:parse:
    parameters:
    - [data, POSITIONAL_OR_KEYWORD, required]
    - [name, POSITIONAL_OR_KEYWORD, required]
    - [trim, KEYWORD_ONLY, 'False']
    attributes: {}
  joinctl.host.checks:Needs:
    parameters:
    - [node_name, KEYWORD_ONLY, required]
    - [cri_socket, KEYWORD_ONLY, required]
    - [control_plane, KEYWORD_ONLY, required]
    - [version, KEYWORD_ONLY, required]
    - [kubelet_version, KEYWORD_ONLY, required]
    - [ports, KEYWORD_ONLY, ()]
    - [absent_files, KEYWORD_ONLY, ()]
    - [empty_directories, KEYWORD_ONLY, ()]
    - [urls, KEYWORD_ONLY, ()]
    - [subnets, KEYWORD_ONLY, ()]
    - [ipv4, KEYWORD_ONLY, 'True']
    - [ipv6, KEYWORD_ONLY, 'False']
    - [cgroup_driver, KEYWORD_ONLY, '''systemd''']
    - [pause_image, KEYWORD_ONLY, '''''']
    - [data_directories, KEYWORD_ONLY, ()]
    attributes: {absent_files: null, cgroup_driver: null, control_plane: null, cri_socket: null, data_directories: null,
      empty_directories: null, ipv4: null, ipv6: null, kubelet_version: null, node_name: null, pause_image: null, ports: null,
      subnets: null, urls: null, version: null}
  joinctl.host.checks:check:
    parameters:
    - [needs, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
  joinctl.host.checks:check_ports:
    parameters:
    - [ports, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
  joinctl.host.checks:check_root:
    parameters: []
    attributes: {}
  joinctl.patching:TARGETS:
    parameters: null
    attributes: {}
  joinctl.patching:PatchFile:
    parameters:
    - [path, KEYWORD_ONLY, required]
    - [name, KEYWORD_ONLY, required]
    - [target, KEYWORD_ONLY, required]
    - [type, KEYWORD_ONLY, required]
    - [data, KEYWORD_ONLY, required]
    - [documents, KEYWORD_ONLY, required]
    - [problems, KEYWORD_ONLY, required]
    attributes:
      data: null
      documents: null
      name: null
      parse:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [path, POSITIONAL_OR_KEYWORD, required]
      - [name, POSITIONAL_OR_KEYWORD, required]
      - [data, POSITIONAL_OR_KEYWORD, required]
      path: null
      problems: null
      target: null
      type: null
  joinctl.patching:PatchSet:
    parameters:
    - [files, KEYWORD_ONLY, ()]
    - [problems, KEYWORD_ONLY, ()]
    attributes:
      apply:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [target, POSITIONAL_OR_KEYWORD, required]
      - [value, POSITIONAL_OR_KEYWORD, required]
      - [version, POSITIONAL_OR_KEYWORD, required]
      files: null
      files_for:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [target, POSITIONAL_OR_KEYWORD, required]
      of:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [contents, POSITIONAL_OR_KEYWORD, required]
      - [folder, POSITIONAL_OR_KEYWORD, '''''']
      problems: null
  joinctl.patching:Patched:
    parameters:
    - [value, KEYWORD_ONLY, required]
    - [problems, KEYWORD_ONLY, ()]
    - [traced, KEYWORD_ONLY, None]
    attributes:
      origin:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [path, POSITIONAL_OR_KEYWORD, required]
      problems: null
      traced: null
      value: null
  joinctl.schema:check:
    parameters:
    - [kind, POSITIONAL_OR_KEYWORD, required]
    - [value, POSITIONAL_OR_KEYWORD, required]
    - [version, POSITIONAL_OR_KEYWORD, required]
    - [locate, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
  joinctl.schema:fields:
    parameters:
    - [kind, POSITIONAL_OR_KEYWORD, required]
    - [version, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
