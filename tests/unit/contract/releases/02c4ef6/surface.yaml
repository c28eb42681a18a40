commands:
  ? ''
  : switches: []
    values: [--v, -v, --vmodule, --rootfs]
    shown: [--v, -v, --rootfs]
    choices: []
  init:
    switches: [--dry-run, --upload-certs, --skip-token-print, --skip-certificate-key-print, --print-manifest, --disable-agent,
      --foreground]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --config, --cri-socket, --apiserver-advertise-address,
      --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider,
      --certificate-key, --certificate-key-file, --token, --token-file, --apiserver-cert-extra-sans, --cert-dir, --control-plane-endpoint,
      --feature-gates, --image-repository, --kubernetes-version, --pod-network-cidr, --service-cidr, --service-dns-domain,
      --token-ttl, --kubeconfig, --kubeconfig-dir, --data-dir, --bin-dir, --apiserver-extra-args, --controller-manager-extra-args,
      --scheduler-extra-args]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --config, --cri-socket, --apiserver-advertise-address,
      --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider,
      --certificate-key, --certificate-key-file, --token, --token-file, --apiserver-cert-extra-sans, --cert-dir, --control-plane-endpoint,
      --feature-gates, --image-repository, --kubernetes-version, --pod-network-cidr, --service-cidr, --service-dns-domain,
      --token-ttl, --upload-certs, --skip-token-print, --skip-certificate-key-print, --kubeconfig, --kubeconfig-dir, --print-manifest,
      --disable-agent, --data-dir, --bin-dir, --foreground]
    choices: [text, json]
  join:
    switches: [--dry-run, --control-plane, --discovery-token-unsafe-skip-ca-verification]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --config, --cri-socket, --apiserver-advertise-address,
      --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider,
      --certificate-key, --certificate-key-file, --token, --token-file, --discovery-file, --discovery-token, --discovery-token-ca-cert-hash,
      --tls-bootstrap-token, --wait-for-cluster]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --config, --cri-socket, --apiserver-advertise-address,
      --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider,
      --certificate-key, --certificate-key-file, --token, --token-file, --control-plane, --discovery-file, --discovery-token,
      --discovery-token-ca-cert-hash, --discovery-token-unsafe-skip-ca-verification, --tls-bootstrap-token, --wait-for-cluster]
    choices: [text, json]
  diff:
    switches: [--dry-run, --yes, -y, --overwrite, --drop-adopted]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --kubeconfig, --config, --cri-socket, --apiserver-advertise-address,
      --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider]
    shown: [--ignore-preflight-errors, --output, -o, --kubeconfig, --config, --cri-socket, --apiserver-advertise-address,
      --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider,
      --drop-adopted]
    choices: [text, json]
  apply:
    switches: [--dry-run, --yes, -y, --overwrite, --drop-adopted]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --kubeconfig, --config, --cri-socket, --apiserver-advertise-address,
      --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint, --provider-id, --cloud-provider]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --yes, -y, --kubeconfig, --config, --cri-socket,
      --apiserver-advertise-address, --apiserver-bind-port, --patches, --node-name, --node-ip, --node-label, --node-taint,
      --provider-id, --cloud-provider, --overwrite, --drop-adopted]
    choices: [text, json]
  rollback:
    switches: [--dry-run, --yes, -y, --overwrite]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --kubeconfig]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --yes, -y, --kubeconfig, --overwrite]
    choices: [text, json]
  adopt:
    switches: [--dry-run, --yes, -y]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --kubeconfig, --write-patches]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --yes, -y, --kubeconfig, --write-patches]
    choices: [text, json]
  reset:
    switches: [--dry-run, --cleanup-tmp-dir, --delete-node, --force, -f]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --config, --cri-socket, --cert-dir, --data-dir, --kubeconfig]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --config, --cri-socket, --cert-dir, --cleanup-tmp-dir,
      --data-dir, --delete-node, --force, -f, --kubeconfig]
    choices: [text, json]
  cloud-init:
    switches: [--init]
    values: [--format, --secrets, --file, --token-command, --certificate-key-command, --ca-key-command, --install-from,
      --install-sha256]
    shown: [--init, --format, --secrets, --file, --token-command, --certificate-key-command, --ca-key-command, --install-from,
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
  upgrade:
    switches: []
    values: []
    shown: []
    choices: []
  upgrade plan:
    switches: [--overwrite, --etcd-upgrade, --allow-experimental-upgrades, --allow-release-candidate-upgrades, --print-config,
      --allow-missing-template-keys, --show-managed-fields]
    values: [--ignore-preflight-errors, --kubeconfig, --config, --patches, --output, -o]
    shown: [--ignore-preflight-errors, --kubeconfig, --config, --patches, --overwrite, --etcd-upgrade, --allow-experimental-upgrades,
      --allow-release-candidate-upgrades, --print-config, --output, -o]
    choices: []
  upgrade diff:
    switches: [--etcd-upgrade, --allow-experimental-upgrades, --allow-release-candidate-upgrades]
    values: [--ignore-preflight-errors, --kubeconfig, --config, --patches, --context-lines, -c]
    shown: [--ignore-preflight-errors, --kubeconfig, --config, --patches, --etcd-upgrade, --allow-experimental-upgrades,
      --allow-release-candidate-upgrades, --context-lines, -c]
    choices: []
  upgrade apply:
    switches: [--dry-run, --yes, -y, --overwrite, --etcd-upgrade, --certificate-renewal, --force, -f, --allow-experimental-upgrades,
      --allow-release-candidate-upgrades, --print-config]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --kubeconfig, --config, --patches]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --yes, -y, --kubeconfig, --config, --patches,
      --overwrite, --etcd-upgrade, --certificate-renewal, --force, -f, --allow-experimental-upgrades, --allow-release-candidate-upgrades,
      --print-config]
    choices: [text, json]
  upgrade node:
    switches: [--dry-run, --yes, -y, --overwrite, --etcd-upgrade, --certificate-renewal]
    values: [--ignore-preflight-errors, --skip-phases, --output, -o, --kubeconfig, --config, --patches]
    shown: [--dry-run, --ignore-preflight-errors, --skip-phases, --output, -o, --kubeconfig, --config, --patches, --overwrite,
      --etcd-upgrade, --certificate-renewal]
    choices: [text, json]
  token:
    switches: [--dry-run]
    values: [--kubeconfig]
    shown: [--kubeconfig, --dry-run]
    choices: []
  token create:
    switches: [--if-not-exists, --print-join-command, --dry-run]
    values: [--certificate-key, --config, --description, --groups, --ttl, --usages, --kubeconfig, --output, -o]
    shown: [--certificate-key, --config, --description, --groups, --if-not-exists, --print-join-command, --ttl, --usages,
      --kubeconfig, --dry-run, --output, -o]
    choices: [text, json]
  token list:
    switches: [--dry-run, --allow-missing-template-keys, --show-managed-fields]
    values: [--kubeconfig, --output, -o]
    shown: [--kubeconfig, --output, -o]
    choices: []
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
  certs check-expiration:
    switches: [--allow-missing-template-keys, --show-managed-fields]
    values: [--cert-dir, --config, --kubeconfig, --output, -o]
    shown: [--cert-dir, --config, --kubeconfig, --output, -o]
    choices: []
  certs renew:
    switches: [--dry-run, --no-restart]
    values: [--ignore-preflight-errors, --output, -o, --if-expiring-within, --cert-dir, --config, --kubeconfig, --token,
      --token-file]
    shown: [--dry-run, --ignore-preflight-errors, --output, -o, --if-expiring-within, --no-restart, --cert-dir, --config,
      --kubeconfig, --token, --token-file]
    choices: [text, json]
  certs generate-csr:
    switches: []
    values: [--cert-dir, --config, --kubeconfig-dir]
    shown: [--cert-dir, --config, --kubeconfig-dir]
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
  kubeconfig:
    switches: []
    values: []
    shown: []
    choices: []
  kubeconfig user:
    switches: []
    values: [--client-name, --org, --token, --validity-period, --config]
    shown: [--client-name, --org, --token, --validity-period, --config]
    choices: []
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
  config print upgrade-defaults:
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
    switches: [--allow-missing-template-keys, --show-managed-fields]
    values: [--config, --kubernetes-version, --image-repository, --feature-gates, --kubeconfig, --output, -o]
    shown: [--config, --kubernetes-version, --image-repository, --feature-gates, --output, -o]
    choices: []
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
    values: [--patches, --config, --kubernetes-version, --ignore-preflight-errors, --output, -o]
    shown: [--patches, --config, --control-plane, --kubernetes-version, --ignore-preflight-errors, --output, -o]
    choices: [text, json]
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
    switches: [--force, -f, --ignore-not-found, --dry-run]
    values: [--cert-dir, --kubeconfig, --output, -o]
    shown: [--force, -f, --ignore-not-found, --dry-run, --cert-dir, --kubeconfig, --output, -o]
    choices: [text, json]
  etcd defrag:
    switches: [--compact, --dry-run]
    values: [--cert-dir, --kubeconfig, --output, -o]
    shown: [--compact, --dry-run, --cert-dir, --kubeconfig, --output, -o]
    choices: [text, json]
  etcd snapshot:
    switches: [--with-pki]
    values: [--keep, --cert-dir, --kubeconfig, --output, -o]
    shown: [--with-pki, --keep, --cert-dir, --kubeconfig, --output, -o]
    choices: [text, json]
  etcd restore:
    switches: [--yes, -y, --dry-run]
    values: [--ignore-preflight-errors, --output, -o, --apiserver-advertise-address, --cri-socket, --node-ip, --node-name,
      --patches, --provider-id]
    shown: [--yes, -y, --dry-run, --ignore-preflight-errors, --output, -o, --apiserver-advertise-address, --cri-socket,
      --node-ip, --node-name, --patches, --provider-id]
    choices: [text, json]
  etcd recover:
    switches: [--yes, -y, --dry-run]
    values: [--ignore-preflight-errors, --output, -o]
    shown: [--yes, -y, --dry-run, --ignore-preflight-errors, --output, -o]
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
  apply: [preflight, lease, etcd, control-plane, control-plane/apiserver, control-plane/controller-manager, control-plane/scheduler,
    kubelet, node, upload-config, addon]
  rollback: [lease, put-back]
  adopt: [write-patches, record]
  upgrade apply: [preflight, control-plane, control-plane/snapshot, control-plane/etcd, control-plane/apiserver, control-plane/controller-manager,
    control-plane/scheduler, kubelet-config, bootstrap-token, upload-config, upload-config/kubelet, upload-config/kubeadm,
    addon, addon/coredns, addon/kube-proxy, post-upgrade]
  upgrade node: [preflight, control-plane, control-plane/snapshot, control-plane/etcd, control-plane/apiserver, control-plane/controller-manager,
    control-plane/scheduler, kubelet-config, addon, addon/coredns, addon/kube-proxy, post-upgrade]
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
  SubnetOverlap: ['3', warning]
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
  DeprecatedProxyMode: [warning]
  UnknownFlag: ['3', warning]
  UnknownFeatureGate: ['3', warning]
  LockedFeatureGate: ['3', warning]
  KubeletSetting: ['3']
  KubeletConflict: ['3', warning]
  VolumeMissing: ['3', warning]
  FlagMissing: ['3', warning]
  InvalidPod: ['3', warning]
  AddressFamily: ['3', '2']
  NotMounted: [warning]
  ProbeMismatch: [warning]
  DefaultDropped: [warning]
  SettingsDisagree: [warning]
  RetiredTaint: [warning]
  InvalidArgument: ['3']
  InvalidYAML: ['3', warning]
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
  InvalidURL: ['3']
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
  NoClusterConfig: ['4', '5', '2']
  NoClusterInfo: ['5']
  ClusterInfoChanged: ['4']
  ServerUntrusted: ['4']
  CertificateDates: ['4']
  TokenNeeded: ['2']
  NotChecked: [warning]
  SharedFileMissing: ['2']
  SharedFileDiffers: [warning]
  EncryptionDiffers: ['2', warning]
  EncryptionUnchecked: [warning]
  KeyExists: ['2']
  ClockSkew: ['2', warning]
  Unauthorized: ['4']
  Forbidden: ['4']
  CredentialPlugin: ['4']
  Redirect: ['4']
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
  AddressChanged: ['2']
  NotANode: ['2']
  NotLive: ['3']
  HandEdit: ['2']
  UnfinishedChange: ['2']
  NothingToRollBack: ['2']
  LeaseHeld: ['5']
  NoLease: [warning]
  NodeBehind: [warning]
  UnfinishedReset: ['2']
  UnfinishedRun: [warning]
  NotApplied: [warning]
  Downgrade: ['2']
  NotAControlPlane: ['2']
  UpgradeSkew: ['2', warning]
  ControlPlaneNodesReady: ['2']
  EtcdUnhealthy: ['2']
  EtcdVersion: ['2']
  EtcdStays: [warning]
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
  CannotUnpack: ['1']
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
  ContainerRuntimeVersion: [warning]
  HTTPProxy: [warning]
  HTTPProxyCIDR: [warning]
  Service-Kubelet: ['2', warning]
  ReadOnlyPath: ['2']
  CRIDisabled: ['2']
  CgroupDriver: ['2']
  KubeletSkew: ['2']
  AddressNotLocal: ['2', warning]
  NodeIPNotAdvertised: [warning]
  VolumeType: ['2']
  PathMissing: [warning]
  SubnetHoldsHost: [warning]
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
  ManifestMissing: ['2']
  NoLeader: ['2']
  EtcdLeaderless: ['2']
  EtcdAlarm: ['2']
  ComponentAbsent: [warning]
  NodeSilent: [warning]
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
  SnapshotUnreadable: ['3']
  SnapshotCorrupt: ['3', '2']
  SnapshotUnhashed: ['2']
  SnapshotForeign: ['2']
  SnapshotTooNew: ['2']
  EtcdNotHere: ['2']
  EtcdMembersRunning: ['2']
  EtcdHasQuorum: ['2']
  EtcdNewerMember: ['2']
  EtcdMemberStarting: ['2']
  EtcdPartitioned: ['2']
  EtcdNoData: ['2']
  EtcdProgramFailed: ['1', '5', '3', '0']
  EndpointLost: ['2']
  OldAddress: [warning]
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
      of_image:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [image, POSITIONAL_OR_KEYWORD, required]
      of_label:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [text, POSITIONAL_OR_KEYWORD, required]
      parse:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [text, POSITIONAL_OR_KEYWORD, required]
      patch: null
      pre_release: null
      series: null
      series_name: null
      suffix: null
  joinctl.waiting:until:
    parameters:
    - [probe, POSITIONAL_OR_KEYWORD, required]
    - [timeout, KEYWORD_ONLY, required]
    - [interval, KEYWORD_ONLY, '0.1']
    - [tries, KEYWORD_ONLY, '0']
    - [cancellable, KEYWORD_ONLY, 'True']
    attributes: {}
  joinctl.waiting:NotYet:
    parameters:
    - [cause, POSITIONAL_OR_KEYWORD, required]
    - [code, KEYWORD_ONLY, '''Timeout''']
    - [fix, KEYWORD_ONLY, '''''']
    - [detail, KEYWORD_ONLY, ()]
    attributes: {retry_after: null}
  joinctl.wants:File:
    parameters:
    - [path, KEYWORD_ONLY, required]
    - [content, KEYWORD_ONLY, required]
    - [mode, KEYWORD_ONLY, '384']
    - [parent_mode, KEYWORD_ONLY, '493']
    - [opaque, KEYWORD_ONLY, 'False']
    - [meaning, KEYWORD_ONLY, optional]
    attributes: {content: null, meaning: null, mode: null, opaque: null, parent_mode: null, path: null}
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
      - [kubeadm, KEYWORD_ONLY, 'False']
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
    - [size, KEYWORD_ONLY, '0']
    attributes:
      lines: null
      locate:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [path, POSITIONAL_OR_KEYWORD, ()]
      name: null
      problems: null
      size: null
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
    - [starts_kubelet, KEYWORD_ONLY, 'False']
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
    - [address, KEYWORD_ONLY, '''''']
    - [networking, KEYWORD_ONLY, optional]
    - [pods, KEYWORD_ONLY, optional]
    - [checked_files, KEYWORD_ONLY, ()]
    - [kubelet_command, KEYWORD_ONLY, ()]
    - [kubelet_config, KEYWORD_ONLY, optional]
    attributes: {absent_files: null, address: null, cgroup_driver: null, checked_files: null, control_plane: null, cri_socket: null,
      data_directories: null, empty_directories: null, ipv4: null, ipv6: null, kubelet: null, kubelet_command: null, kubelet_config: null,
      kubelet_version: null, networking: null, node_name: null, pause_image: null, pods: null, ports: null, starts_kubelet: null,
      subnets: null, urls: null, version: null}
  joinctl.host.checks:check:
    parameters:
    - [needs, POSITIONAL_OR_KEYWORD, required]
    - [job, POSITIONAL_OR_KEYWORD, '''''']
    attributes: {}
  joinctl.host.checks:check_ports:
    parameters:
    - [ports, POSITIONAL_OR_KEYWORD, required]
    - [addresses, POSITIONAL_OR_KEYWORD, None]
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
  joinctl.releases:RELEASES:
    parameters: null
    attributes: {}
  joinctl.releases:Release:
    parameters:
    - [basis, KEYWORD_ONLY, required]
    - [asked, KEYWORD_ONLY, None]
    - [ran, KEYWORD_ONLY, 'True']
    - [etcd_tags, KEYWORD_ONLY, required]
    - [coredns_tag, KEYWORD_ONLY, required]
    - [pause_tag, KEYWORD_ONLY, required]
    - [unnamed_etcd, KEYWORD_ONLY, required]
    - [gates_on, KEYWORD_ONLY, required]
    - [gates_always_on, KEYWORD_ONLY, required]
    - [has_etcd_http_endpoints, KEYWORD_ONLY, required]
    - [patches_kube_proxy, KEYWORD_ONLY, required]
    - [scheduler_has_livez, KEYWORD_ONLY, required]
    - [probes_name_ports, KEYWORD_ONLY, required]
    - [coredns_caches_cluster_names, KEYWORD_ONLY, required]
    - [kubeconfigs_have_preferences, KEYWORD_ONLY, required]
    - [kubelet_takes_pause_flag, KEYWORD_ONLY, required]
    - [mounts_flexvolume, KEYWORD_ONLY, required]
    - [default_proxy_mode, KEYWORD_ONLY, required]
    - [ipvs_deprecated, KEYWORD_ONLY, required]
    - [extra_args_last_from, KEYWORD_ONLY, required]
    - [kubelet_client_role_from, KEYWORD_ONLY, required]
    - [required_programs, KEYWORD_ONLY, required]
    - [advised_programs, KEYWORD_ONLY, required]
    - [cgroup_v1_deprecated, KEYWORD_ONLY, required]
    - [cgroup_v1_fails_by_default, KEYWORD_ONLY, required]
    - [wants_runtime_config, KEYWORD_ONLY, required]
    attributes:
      advised_programs: null
      asked: null
      basis: null
      cgroup_v1_deprecated: null
      cgroup_v1_fails_by_default: null
      coredns_caches_cluster_names: null
      coredns_tag: null
      data:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [name, POSITIONAL_OR_KEYWORD, required]
      data_file:
      - [self, POSITIONAL_OR_KEYWORD, required]
      - [name, POSITIONAL_OR_KEYWORD, required]
      default_proxy_mode: null
      etcd_tag: null
      etcd_tags: null
      extra_args_last: null
      extra_args_last_from: null
      gates_always_on: null
      gates_on: null
      has_etcd_http_endpoints: null
      in_table: null
      ipvs_deprecated: null
      kubeconfigs_have_preferences: null
      kubelet_asks_cgroup_driver: null
      kubelet_client_has_own_role: null
      kubelet_client_role_from: null
      kubelet_takes_pause_flag: null
      mounts_flexvolume: null
      newer_than_table: null
      older_than_table: null
      patches_kube_proxy: null
      pause_tag: null
      probes_name_ports: null
      ran: null
      required_programs: null
      scheduler_has_livez: null
      unnamed_etcd: null
      version: null
      wants_runtime_config: null
  joinctl.releases:Version:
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
      of_image:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [image, POSITIONAL_OR_KEYWORD, required]
      of_label:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [text, POSITIONAL_OR_KEYWORD, required]
      parse:
      - [cls, POSITIONAL_OR_KEYWORD, required]
      - [text, POSITIONAL_OR_KEYWORD, required]
      patch: null
      pre_release: null
      series: null
      series_name: null
      suffix: null
  joinctl.releases:release:
    parameters:
    - [version, POSITIONAL_OR_KEYWORD, required]
    attributes: {}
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
