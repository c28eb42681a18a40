# Every identifier: its exit code, what it means, what to do, and the manual's page, which a group gives by default.
# `joinctl explain` prints these, and scripts/generate_docs.py makes docs/reference/errors.md of them.

- group: Configuration
  page: reference/configuration.md
  identifiers:
    ConfigUnreadable:
      exit: '3'
      means: The `--config` file cannot be read.
      do: Check the path, and that this user may read the file.
    EmptyConfig:
      exit: '3'
      means: The configuration file has no document that joinctl reads.
      do: Check whatever wrote the file. `joinctl config print init-defaults` prints an example.
    InvalidDocument:
      exit: '3'
      means: A document is not a map or has no `kind`, or the cluster's ConfigMap has no ClusterConfiguration.
      do: Begin each document with `apiVersion` and `kind`.
    UnknownKind:
      exit: 3 or warning
      means: A misspelt kind. A document of another API group is passed over with a warning.
      do: Write the kind that the error suggests.
    DuplicateKind:
      exit: '3'
      means: Two documents have one kind.
      do: Merge the two.
    UnknownAPIVersion:
      exit: '3'
      means: '`apiVersion` is missing, or has no such kind.'
      do: Write the `apiVersion` that the error gives.
    RetiredAPIVersion:
      exit: '3'
      means: The document is v1beta2 or older.
      do: Convert it as the error says, or write it anew in v1beta4.
    UnknownField:
      exit: 3 or warning
      means: >-
        A field is unknown, or in the wrong case, place or document. It is an error in kubeadm's documents, and a
        warning in the kubelet's and kube-proxy's. In what the cluster stores it passes silently.
      do: Write the field that the error suggests.
    WrongType:
      exit: '3'
      means: A value has the wrong type, such as a number where text goes, or a duration in days.
      do: Quote text that looks like a number or like yes or no.
    ExtraArgsMap:
      exit: '3'
      means: Extra arguments are a map where v1beta4 wants a list.
      do: Write a list of `name` and `value`.
    UnrenderedTemplate:
      exit: '3'
      means: >-
        A name, address, label, taint or token still has `${X}`, `$X`, `{{ x }}` or `<x>`. Free text is left alone.
      do: Check the tool that was to fill it in.
    InvalidToken:
      exit: '3'
      means: A bootstrap token has the wrong shape, or two share an ID.
      do: Copy all of it. `joinctl token generate` prints one.
    InvalidPin:
      exit: '3'
      means: A CA pin is not `sha256:` and 64 hexadecimal digits.
      do: '`joinctl token create --print-join-command` prints the pin.'
    InvalidCertificateKey:
      exit: '3'
      means: The certificate key is not 64 hexadecimal digits.
      do: Copy all of it. `joinctl certs certificate-key` prints one.
    InvalidAddress:
      exit: '3'
      means: A bad IP address, port, endpoint, etcd URL or certificate name.
    InvalidSubnet:
      exit: '3'
      means: A subnet is malformed, two are of one family, or the service subnet has under 10 or over 2^20 addresses.
    SubnetOverlap:
      exit: 3 or warning
      means: >-
        The pod and service subnets overlap. It only warns while some share is left for a node, as in Kubernetes'
        dual-stack example.
    NodeMaskMismatch:
      exit: '3'
      means: >-
        The pod subnet is smaller than one node's share or has more than 65,536 shares, or a mask flag is for the wrong
        family.
      do: Change the subnet, or the controller manager's `node-cidr-mask-size`.
    InvalidNodeName:
      exit: '3'
      means: The node's name is not a DNS name of at most 63 characters.
      do: Give another with `--node-name`.
    InvalidLabel:
      exit: '3'
      means: A label's key or value is malformed.
    RestrictedLabel:
      exit: '3'
      means: A worker may not give itself this label.
      do: Leave it out, and afterwards run the `kubectl label` command that the error prints.
    InvalidTaint:
      exit: '3'
      means: A taint has a bad key, value or effect, or two values for one key and effect.
      do: Write `KEY=VALUE:EFFECT`.
    InvalidCRISocket:
      exit: '3'
      means: The CRI socket is neither a path nor a `unix://` address.
    InvalidPath:
      exit: '3'
      means: A path is missing or not absolute, or a discovery address is not HTTPS.
    InvalidImage:
      exit: '3'
      means: A bad image repository or tag.
    InvalidVersion:
      exit: '3'
      means: The Kubernetes version is neither three numbers nor a label such as `stable-1`.
    InvalidValue:
      exit: '3'
      means: Another field has an impossible value, such as a pull policy, token group, volume name or proxy mode.
    ConflictingFields:
      exit: 3 or warning
      means: 'Two fields exclude each other: local and external etcd, token and file discovery, or `ttl` and `expires`.'
      do: Remove one.
    CertificateValidity:
      exit: warning
      means: Certificates would outlive their CA.
      do: Shorten `certificateValidityPeriod`.
    DeprecatedProxyMode:
      exit: warning
      means: kube-proxy's `ipvs` mode is deprecated from 1.37 on.
    UnknownFlag:
      exit: 3 or warning
      means: The component has no such flag at that version. It only warns where the release's table may be behind.
      do: The error names the nearest flag, or the releases or the component that have it.
    UnknownFeatureGate:
      exit: 3 or warning
      means: The component, or kubeadm, has no such feature gate at that version.
      do: Remove the gate.
    LockedFeatureGate:
      exit: 3 or warning
      means: A gate is set against the value to which it is locked.
      do: Remove the gate.
    UnsupportedFeatureGate:
      exit: '3'
      means: The configuration turns on RootlessControlPlane, which joinctl does not implement.
    KubeletSetting:
      exit: '3'
      means: >-
        The kubelet would exit at start: a number is out of range, or a policy, reservation or eviction threshold is
        bad.
    KubeletConflict:
      exit: 3 or warning
      means: The kubelet refuses two settings together, or one without another that it needs.
    VolumeMissing:
      exit: 3 or warning
      means: A static pod mounts a volume that it lacks.
    FlagMissing:
      exit: 3 or warning
      means: The API server has an OIDC issuer without a client ID, or the reverse.
    InvalidPod:
      exit: 3 or warning
      means: >-
        A static pod has two mounts at one path, two volumes of one name, or a request above its limit. An extra static
        pod is outside `kube-system` or has another restart policy than Always. A volume from a ConfigMap, Secret or
        claim only warns.
    AddressFamily:
      exit: 3, or 2 in preflight
      means: The advertised address and the first service subnet are of different families.
    NotMounted:
      exit: warning
      means: A flag names a file that no volume mounts, or a log or data folder that is not mounted for writing.
      do: Add an entry to the component's `extraVolumes`.
    ProbeMismatch:
      exit: warning
      means: A component would miss or refuse its own probes, by another `secure-port` or by `anonymous-auth=false`.
      do: Patch the probes too.
    DefaultDropped:
      exit: warning
      means: >-
        An extra argument replaces a built-in list, and lacks `NodeRestriction`, `Node`, `RBAC` or `bootstrapsigner`.
      do: Add that entry to the argument.
    SettingsDisagree:
      exit: warning
      means: The kubelet's `clusterDNS`, `clusterDomain` or `staticPodPath` is not the cluster's.
    RetiredTaint:
      exit: warning
      means: A control plane has the old `master` taint in place of the `control-plane` one.
    InvalidArgument:
      exit: '3'
      means: >-
        An argument has no name or no value, or is a stray word; a gate is neither true nor false; or the API server
        refuses these authorization or authentication flags.
    PartialEvictionHard:
      exit: warning
      means: Part of `evictionHard` is set, which switches the other defaults off.
      do: Set all the thresholds that you want.
    KubernetesVersion:
      exit: 3 or warning
      means: The version is older than 1.31, or cannot be settled offline. A newer one than tested only warns.
      page: reference/releases.md

- group: Files and patches
  page: reference/patches.md
  identifiers:
    InvalidYAML:
      exit: 3 or warning
      means: A file is not valid YAML or JSON. A warning for a no-break space around a value.
    InputTooLarge:
      exit: '3'
      means: A file or patch folder is past a limit on size, values, nesting or expansion.
    DuplicateKey:
      exit: warning
      means: A map sets a key twice; the last one counts.
    PatchUnreadable:
      exit: '3'
      means: The patch folder, or a patch in it, is missing or cannot be read.
    PatchFolderEmpty:
      exit: warning
      means: The patch folder holds no patches.
    PatchFileName:
      exit: '3'
      means: A patch is misnamed and would not be applied. A warning when only its type is hidden by a dot.
      do: Give it the name that the error prints.
    PatchFileSkipped:
      exit: warning
      means: >-
        A YAML or JSON file names no target that this release has, or is empty, or a linked folder is not followed.
    InvalidPatch:
      exit: '3'
      means: A patch has the wrong shape for its type. A warning for a missing `value` or leading slash.
    PatchFailed:
      exit: '3'
      means: 'A patch cannot be applied: a path does not exist, a `test` fails, or a list cannot be merged.'
      do: >-
        Correct the line that the error names. If the node remembers the patch, give the corrected folder with
        `--patches`.
    PatchChangesIdentity:
      exit: '3'
      means: A patch changes the target's `kind` or `apiVersion`, or the Node's name.
    PatchContainerWithoutImage:
      exit: '3'
      means: A patch leaves a container with no image, usually through a misspelt name.
    PatchReplacesCommand:
      exit: warning
      means: A patch replaces a container's whole `command` or `args`.
      do: To add one flag, use a `+json` patch.
    PatchReplacesTaints:
      exit: warning
      means: A JSON patch replaces the Node's taints and loses some.
      do: Add to `/spec/taints/-` instead.
    NoPatch:
      exit: warning
      means: '`adopt --write-patches` found an edit that no patch can say, such as a removed flag.'
      do: Put it where the warning says before you use `--drop-adopted`.
      page: reference/changes.md

- group: The machine
  page: reference/machines.md
  identifiers:
    IsPrivilegedUser:
      exit: '2'
      means: The user is not root.
      do: Use sudo.
    NumCPU:
      exit: '2'
      means: A control plane has fewer than 2 CPUs.
    Mem:
      exit: '2'
      means: A control plane has less than 1700 MB of memory.
    CRI:
      exit: '2'
      means: The container runtime does not answer, or is not ready after 10 s.
      do: Start it, or name its socket with `--cri-socket`.
    CRIDisabled:
      exit: '2'
      means: The runtime runs but does not serve CRI v1. Ignoring `CRI` covers it.
      do: Take `cri` out of containerd's `disabled_plugins`, and restart it.
    SeveralRuntimes:
      exit: '3'
      means: More than one known CRI socket answers, and none was chosen.
      do: Give `--cri-socket`.
    SystemVerification:
      exit: 2 or warning
      means: >-
        Linux is older than 3.10, or lacks a cgroup controller, namespaces, TCP/IP or procfs; or the machine has cgroup
        v1 while `failCgroupV1` is true, as it is by default from kubelet 1.35. It warns for Linux before 4.19, and for
        cgroup v1 under a kubelet from 1.32 to 1.34 with no such setting.
    KubeletVersion:
      exit: '2'
      means: '`kubelet --version` does not work.'
      do: Install the kubelet.
    KubeletSkew:
      exit: '2'
      means: >-
        The kubelet's minor version is above the control plane's, or more than 3 below. Ignoring `KubeletVersion` covers
        it.
      do: Install the cluster's version.
    Port-N:
      exit: '2'
      means: The port is in use on an address that a component will bind.
      do: Stop the process that the error names.
    FileAvailable-PATH:
      exit: '2'
      means: An earlier cluster's file is in the way. `PATH` has its slashes turned into dashes.
      do: Run `joinctl reset`, if that cluster can go.
    DirAvailable-PATH:
      exit: '2'
      means: An earlier cluster's data is in the way, as in `DirAvailable--var-lib-etcd`.
      do: Run `joinctl reset`, if that cluster can go.
    FileContent-PATH:
      exit: '2'
      means: IP forwarding is off for an address family in use.
      do: Run the `sysctl` command that the error prints.
    FileExisting-PROGRAM:
      exit: 2 or warning
      means: >-
        A program that the installed kubelet needs is missing: `mount`; `conntrack` up to 1.31; `ip`, `iptables` or
        `nsenter` up to 1.32; `losetup` or `cp` from 1.33. Up to 1.32 it warns for `ethtool`, `tc` and `touch`.
      do: Install it.
    Swap:
      exit: warning
      means: Swap is on.
      do: 'Switch it off, or set `failSwapOn: false` for the kubelet.'
    Hostname:
      exit: warning
      means: The node's name does not resolve within 1 s.
    Firewalld:
      exit: warning
      means: firewalld is active on a control plane.
      do: Open the ports that the warning names.
    ContainerRuntimeVersion:
      exit: warning
      means: The runtime cannot tell its cgroup driver, and the kubelet is 1.35 or later.
      do: Upgrade the runtime.
    HTTPProxy:
      exit: warning
      means: The proxy variables of joinctl or of the kubelet's unit catch the calls to the API server.
      do: Set the `NO_PROXY` that the warning prints.
    HTTPProxyCIDR:
      exit: warning
      means: Those variables catch the pod or service subnet.
      do: Set the `NO_PROXY` that the warning prints.
    Service-Kubelet:
      exit: 2 or warning
      means: >-
        The run would start the kubelet, and there is no systemd. It warns if the unit is missing, masked or not
        enabled, or its `--config` file is missing.
    ReadOnlyPath:
      exit: '2'
      means: A static pod mounts a path that the kubelet would have to make on a read-only file system.
      do: Move it with the flag that the error names.
    CgroupDriver:
      exit: '2'
      means: >-
        containerd 1.x and the kubelet have different cgroup drivers. A runtime that tells the kubelet its driver
        passes, except where `apply` changes `cgroupDriver` to another.
      do: Give both the same.
    AddressNotLocal:
      exit: 2 or warning
      means: >-
        A component or the kubelet is to listen on an address that the kernel will not bind. It warns for an address
        that is only advertised, as behind NAT, and for a `node-ip` without a cloud provider.
    NodeIPNotAdvertised:
      exit: warning
      means: The control plane advertises the default route's address, and the kubelet has another `node-ip`.
      do: Give `--apiserver-advertise-address`.
    NoDefaultAddress:
      exit: '1'
      means: No address to advertise was given, and there is no default route.
      do: Give `--apiserver-advertise-address`.
    VolumeType:
      exit: '2'
      means: A static pod's host path is of another type than its `pathType`.
    PathMissing:
      exit: warning
      means: >-
        A static pod's volume or flag needs a path that does not exist. Names that end in `.crt`, `.key`, `.pub` or
        `.conf` are left out, since a later phase may write them.
      do: Put the file there first.
    SubnetHoldsHost:
      exit: warning
      means: The pod or service subnet holds the advertised address, the `node-ip` or the default route's address.
      do: Choose another subnet.
    SandboxImage:
      exit: warning
      means: The runtime's pause image is not the cluster's.
    ImagePull:
      exit: 2 in preflight, else 1
      means: An image cannot be pulled.
      do: The error has the runtime's own reason, and the setting that mends it.
    DiskFull:
      exit: 2 in preflight, else 1
      means: >-
        A disk for images, etcd or the kubelet is over half full and has less than 200 MB or 1000 inodes left; or it has
        no room for an upgrade, a snapshot or a restore; or a component's log says so.
      do: Free some space, and run the command again.
    KubeletOverridden:
      exit: 2 or warning
      means: A flag, a drop-in or another `--config` file keeps a setting from the kubelet.
      do: Give the setting the same value in the file that the error names.
      page: reference/nodes.md
    KubeletWrapped:
      exit: warning
      means: The kubelet's unit runs a script, whose own flags cannot be read.
      page: reference/nodes.md
    TaintsOverridden:
      exit: warning
      means: A kubelet that is started through a wrapper has flags that replace the configured taints.
      page: reference/nodes.md

- group: Joining
  page: reference/nodes.md
  identifiers:
    SecretFile:
      exit: '3'
      means: A token or key file is needed, and is missing or empty.
    InvalidKubeconfig:
      exit: '3'
      means: >-
        A kubeconfig or discovery file is missing, damaged or incomplete, or none of its several contexts is this
        cluster's.
      do: Run as root on a control plane, or give `--kubeconfig`.
    InvalidURL:
      exit: '3'
      means: The URL of a server or a proxy is malformed, or has a scheme that Kubernetes does not take.
    NoDiscovery:
      exit: '3'
      means: Nothing says how to find the cluster, or with which credentials.
      do: Run `joinctl token create --print-join-command` on a control plane, and use what it prints.
    NoPin:
      exit: '3'
      means: Token discovery has neither a CA pin nor the unsafe flag.
      do: Give `--discovery-token-ca-cert-hash`.
    ProviderIDConflict:
      exit: '3'
      means: Two places give different provider IDs.
      do: Remove one.
    SharedNodeValue:
      exit: 2 in doctor, or warning
      means: The shared `kubelet-config`, or an extra argument for every control plane, holds one node's value.
      do: Take it out, and give it to its node alone.
    WrongPin:
      exit: '4'
      means: The cluster's CA matches no given pin.
      do: Check the address. After a rotation of the CA, get a new join command.
      page: operate/add-node.md
    WrongToken:
      exit: '4'
      means: The cluster knows the token's ID, with another secret.
      do: Get a new join command.
      page: operate/add-node.md
    UnknownToken:
      exit: 4, or 5 after an asked-for wait
      means: The token has expired or was never created.
      do: Run `joinctl token create --print-join-command` on a control plane.
      page: operate/add-node.md
    CertificatesExpired:
      exit: 4, or 5 after an asked-for wait
      means: The Secret `kubeadm-certs` has expired or was never uploaded.
      do: Run `joinctl init phase upload-certs --upload-certs` on a control plane, and use the key that it prints.
      page: operate/add-node.md
    WrongCertificateKey:
      exit: '4'
      means: The certificate key does not open the Secret `kubeadm-certs`.
      do: Use the key of the latest upload, or upload again.
      page: operate/add-node.md
    SharedCertificates:
      exit: '2'
      means: A joining control plane has neither the shared certificates nor their key.
      do: Give `--certificate-key`.
      page: operate/add-node.md
    IncompleteSharedCertificates:
      exit: '2'
      means: The Secret `kubeadm-certs` lacks a file that this cluster needs.
      do: Upload the certificates again.
      page: operate/add-node.md
    NoClusterConfig:
      exit: 4, or 5 after an asked-for wait; 2 on a running node; a warning in doctor
      means: '`kubeadm-config` or `kubelet-config` is missing, or cannot be read.'
      do: Run the `init phase upload-config` command that the error prints.
    NoClusterInfo:
      exit: '5'
      means: The server publishes no `cluster-info`. With 4, what it publishes is unusable.
      do: Run `joinctl init phase bootstrap-token` on a control plane.
    ClusterInfoChanged:
      exit: '4'
      means: '`cluster-info` differed once TLS was verified.'
      do: Find out what else answers at that address.
    ServerUntrusted:
      exit: '4'
      means: A server's certificate is from another CA, or for another name.
      do: Check the address, and `certSANs`.
    Unauthorized:
      exit: '4'
      means: The API server does not know the credentials.
      do: '`joinctl doctor` tells whether they have expired.'
    Forbidden:
      exit: '4'
      means: The credentials lack the right.
      do: Run it on a control plane, or give `--kubeconfig`.
    CredentialPlugin:
      exit: '4'
      means: A kubeconfig's `exec` plugin or `auth-provider` failed, or gave no credentials.
    Redirect:
      exit: '4'
      means: A server redirects away from HTTPS, or more than 10 times.
    ApiRefused:
      exit: '1'
      means: The API server refused a request for another reason.
    Unreachable:
      exit: '5'
      means: A server does not answer.
      do: Check the address and any firewall or load balancer, and run `joinctl doctor` on a control plane.
      page: repair/diagnose.md
    ProxyInTheWay:
      exit: '5'
      means: A server does not answer through the proxy that the environment names.
      do: Set the `NO_PROXY` that the error prints.
    CSRNotApproved:
      exit: '5'
      means: Nobody approves the node's certificate request.
      do: Run the `kubectl certificate approve` command that the error prints.
    CSRNotSigned:
      exit: '5'
      means: Nobody signs the node's certificate request.
      do: See that a controller manager runs, and has the CA's key.
    CSRDenied:
      exit: '4'
      means: The node's certificate request was denied.
    NoControlPlaneEndpoint:
      exit: '2'
      means: A control plane cannot join a cluster without `controlPlaneEndpoint`.
      do: Give the cluster an endpoint.
      page: operate/high-availability.md
    SharedFileMissing:
      exit: '2'
      means: >-
        A joining control plane lacks a file that a flag names, and no upload brings it; or a new machine lacks one that
        the archive does not bring.
      do: Copy it from a control plane, or upload the certificates again.
      page: reference/keys.md
    SharedFileDiffers:
      exit: warning
      means: A file that a flag names differs from the cluster's or the archive's. The machine's own stays.
      do: Compare the two.
      page: reference/keys.md
    ServiceAccountKeys:
      exit: '2'
      means: A joining API server would refuse the cluster's tokens, or the others would refuse its own.
      do: Upload the certificates again, or copy the keys from a control plane.
      page: reference/keys.md
    EncryptionUnchecked:
      exit: warning
      means: etcd did not answer, so a joining control plane's encryption keys were not tried on the cluster's data.
      page: reference/keys.md
    OtherCluster:
      exit: '2'
      means: This machine belongs to another cluster, or began an `init` with another etcd folder, subnet or endpoint.
      do: Run `joinctl reset` first.
    OtherNode:
      exit: '2'
      means: This machine is set up under another name, or is a clone of a worker.
      do: Run `joinctl reset` first.
    OtherRole:
      exit: '2'
      means: This machine has the other role, or was about to get it.
      do: Run `joinctl reset` first.
    NodeInUse:
      exit: '2'
      means: A Node of this name is alive on another machine.
      do: Join under another name. If that machine is gone, remove its Node first.
    NodeProviderID:
      exit: '2'
      means: A Node of this name has another provider ID.
      do: If that machine is gone, remove its Node first.
    LeftoverNode:
      exit: '2'
      means: A Node of this name needs a change that a worker may not make.
      do: Run the `kubectl taint` command that the error prints, or remove the Node.
    NodeDiffers:
      exit: '1'
      means: The stored Node lacks something that was asked for.
      do: Look for a webhook or a controller that changes Nodes.
    NodeReplaced:
      exit: '1'
      means: The Node was deleted and registered again during the run.
      do: Look for a cloud controller that deletes Nodes, then join again.
    NodeNotReporting:
      exit: '5'
      means: The kubelet did not post its Node's status.
      do: Read the kubelet's log.
    KubeletCredentials:
      exit: '2'
      means: '`kubelet.conf` is missing, or logs in as someone other than this node.'
      do: Run the commands that the error prints.
    EndpointNotReady:
      exit: warning
      means: init finished, and its kubelet cannot reach the shared endpoint yet.
      do: Point the load balancer at this machine.
    PhaseNeeded:
      exit: '1'
      means: A phase lacks a file that an earlier phase writes.
      do: Run the phase that the error names first.
      page: reference/phases.md
    UnknownPhase:
      exit: '3'
      means: The workflow has no such phase.
      page: reference/phases.md
    TokenExists:
      exit: '1'
      means: The cluster already has a token with that ID.
      do: Add `--if-not-exists`, or delete that token first.
      page: operate/add-node.md
    TokenNotFound:
      exit: '1'
      means: The cluster has no token with that ID.
      do: '`joinctl token list` shows those that exist.'
      page: operate/add-node.md

- group: Components
  page: repair/diagnose.md
  identifiers:
    KubeletCrashing:
      exit: '1'
      means: The kubelet has crashed three times, or twice and 8 s apart, or systemd has given up on it.
      do: Correct what its log lines name.
    ComponentCrashing:
      exit: 1; 2 or warning in doctor
      means: >-
        A container of a static pod, or of a pod in `kube-system`, keeps crashing. doctor only warns if it has ended for
        a lost Lease, as after a restart of the API server.
      do: Correct what its log lines name.
    ComponentNotStarting:
      exit: '1'
      means: The kubelet has three times failed to make a pod or its container, or twice to read its manifest.
      do: Correct what the kubelet names.
    KubeletUnhealthy:
      exit: '5'
      means: The kubelet neither became healthy nor kept crashing.
      do: Read its log. On a slow machine, raise `timeouts`.
    ComponentUnhealthy:
      exit: '5'
      means: A component neither became healthy nor kept crashing.
      do: Read its log in `/var/log/pods`. On a slow machine, raise `timeouts`.
    KubeletStopped:
      exit: 2; 1 during a change
      means: The kubelet is not running, so no static pod can be replaced.
      do: Run `systemctl start kubelet`.
    ManifestMissing:
      exit: '2'
      means: A control plane lacks a component's manifest. That is also reported if it was left out on purpose.
      do: Put it back, or run the phase that the error names.
    ComponentAbsent:
      exit: warning
      means: A control plane has had no ready pod of a component for 2 minutes.
      do: Run `joinctl doctor` there.
    NoLeader:
      exit: '2'
      means: No scheduler, or no controller manager, renews its Lease.
      do: Run `joinctl doctor` on each control plane.
    NodeSilent:
      exit: warning
      means: A control plane looks Ready, but its kubelet has stopped reporting.
      do: Run `joinctl doctor` there.
    NodeNotReady:
      exit: warning
      means: A Node is not Ready.
      do: Run `joinctl doctor` there. A new cluster needs a pod network.
    NodeUninitialized:
      exit: warning
      means: A Node waits for a cloud controller.
      do: Start the cloud controller manager.
    DuplicateProviderID:
      exit: '2'
      means: Several Nodes claim one machine.
      do: Remove the Nodes that are not that machine, and join them again.
    ControlPlaneUnlabelled:
      exit: '2'
      means: A node with an API server lacks the role label.
      do: Run the `kubectl label` command that doctor prints.
    ControlPlaneUntainted:
      exit: warning
      means: A control plane lacks the usual taint.
      do: Unless it is meant to run workloads, run the `kubectl taint` command that doctor prints.
    PodOnControlPlane:
      exit: warning
      means: A pod runs on a control plane whose taint it does not tolerate.
      do: Delete the pod.
    DaemonSetNowhere:
      exit: 2 or warning
      means: >-
        A DaemonSet runs on no node: by its selector, affinity or tolerations, or because its pods are refused or fail.
        It only warns if the set selects nodes that the cluster lacks, such as Windows ones.
      do: doctor lists every obstacle on the nodes that the set was most likely meant for.
    ControlPlanesDiffer:
      exit: warning
      means: The control planes enforce different things, by their flags or by the files that those name.
      do: Give all the same setting or file, and run `joinctl apply` on each.
      page: reference/status.md
    NotReported:
      exit: warning
      means: A node's report is missing or out of date.
      do: Run `joinctl apply` there, or `joinctl adopt` on a node that kubeadm made.
      page: reference/status.md

- group: Changes
  page: reference/changes.md
  identifiers:
    NotANode:
      exit: '2'
      means: This command is for a running node, and the machine is none.
    NotAControlPlane:
      exit: '2'
      means: This command is for a control plane, or `--data-dir` holds none.
      do: Run it on a control plane.
    NotLive:
      exit: '3'
      means: This setting cannot change on a running node.
      do: Give the present value. Another version takes an upgrade, and another name or role a reset.
    HandEdit:
      exit: '2'
      means: A file or a label was edited by hand, and the change would undo that.
      do: Run `joinctl adopt` to keep the edit, or add `--overwrite` to drop it.
    DuplicateManifest:
      exit: '2'
      means: Another file in the manifests folder, such as a `.bak`, has a component's pod too.
      do: Move that file out of the folder.
    InvalidFile:
      exit: '3'
      means: A file that a flag names is missing, or has content that its component would refuse.
      do: Correct the file.
    NotLoaded:
      exit: warning
      means: A component has not read its manifest, or a file that a flag names, as it is now.
      do: Run `joinctl apply`.
    NotChecked:
      exit: warning
      means: >-
        A change could not be seen to work: the control plane or a static pod was down before it, or a rollout waits for
        nodes that are.
      do: Run `joinctl doctor` once the rest is up.
    NotApplied:
      exit: warning
      means: >-
        The node is set up already, and something that was asked for now was not applied; or an add-on keeps its own
        image in an upgrade.
      do: '`joinctl diff` shows what is left, and `joinctl apply` applies it.'
    StoppedWorking:
      exit: 1 or 5
      means: Something that worked before a restart does not work after it, so the change is undone.
      do: Correct the change. Ignore it only to break that on purpose.
    ChangedMeanwhile:
      exit: 5; 2 or warning for `rollback`
      means: Someone else has changed an API object since, and that would be lost.
      do: Run the command again. For `rollback`, add `--overwrite` to put the earlier value back.
    UnfinishedChange:
      exit: '2'
      means: An `apply`, an upgrade, a renewal or a `rollback` was cut short.
      do: Run the same command to finish it, or `joinctl rollback` to undo it.
      page: repair/diagnose.md
    UnfinishedRun:
      exit: 2, or warning in doctor
      means: An `init`, a `join`, a restore or a recovery has not finished.
      do: Run the same command again.
      page: repair/diagnose.md
    NothingToRollBack:
      exit: '2'
      means: The node keeps no change to undo.
      do: Apply the earlier settings instead.
    LeaseHeld:
      exit: '5'
      means: Another control plane has kept its turn for 30 minutes, or has taken this one's.
      do: '`joinctl status` names the holder. Run the command again after it.'
    NoLease:
      exit: warning
      means: No API server answers, so this control plane changes without waiting for its turn.
      do: Change no other control plane meanwhile.
    NodeBehind:
      exit: 2 or warning
      means: >-
        Some nodes have yet to apply a change of the cluster's settings. It is an error for a `--config` that would undo
        that change.
      do: Run `joinctl apply` on each. Put the change into your file, or drop it with `--overwrite`.
      page: operate/change.md
    AddressChanged:
      exit: '2'
      means: >-
        This control plane lacks the address that it was set up at: it has moved, or its disk is a copy. Other commands
        also refuse until a move has finished.
      do: Run the `apply` that the error prints. On a copy, run `joinctl reset`.
      page: repair/new-address.md
    EndpointUnreachable:
      exit: 2; 5 while waiting for it
      means: The new endpoint does not answer this node, which stays at the old one.
      do: Mend the load balancer or the route. To apply the rest meanwhile, ignore this.
      page: operate/high-availability.md
    EndpointUntrusted:
      exit: 2; 5 while waiting for it
      means: What answers at the new endpoint is not this cluster's API server.
      do: Check the address, and that the load balancer passes TCP through.
      page: operate/high-availability.md
    EndpointInUse:
      exit: '2'
      means: A `rollback` or `node remove` would take away an address that other nodes call.
      do: Roll those nodes back first, or give the cluster another endpoint and let every node follow.
      page: operate/high-availability.md
    EndpointUnfinished:
      exit: warning
      means: Some nodes have yet to take their part in a change of the endpoint.
      do: Run `joinctl apply` on each.
      page: operate/high-availability.md

- group: Upgrades
  page: reference/upgrades.md
  identifiers:
    UpgradeSkew:
      exit: 2 or warning
      means: >-
        The step skips a minor release; or a kubelet would be more than three behind; or the version is a pre-release,
        or one that joinctl does not know.
      do: Go one minor release at a time. `--force` passes the others.
    UpgradeUnfinished:
      exit: 2 or warning
      means: An upgrade has not reached every control plane or kubelet. No rotation begins meanwhile.
      do: '`joinctl status` names the next node and its command.'
      page: operate/upgrade.md
    Downgrade:
      exit: '2'
      means: An older component would take the place of one that has run here.
      do: Give the present version. No flag takes etcd back once its data has a later series' format.
    ControlPlaneNodesReady:
      exit: '2'
      means: Before an upgrade, a control plane is not Ready.
      do: Bring it back, or remove it.
    EtcdUnhealthy:
      exit: '2'
      means: Before an upgrade, an etcd member does not answer or vote, or has an alarm.
      do: Do what `joinctl doctor` says.
    EtcdVersion:
      exit: '2'
      means: A member is too old for etcd's next series, or its log still has what 3.5 wrote and 3.7 cannot read.
      do: Do what the error says. Ignoring it goes straight to the new series, as kubeadm does.
    EtcdStays:
      exit: warning
      means: All else went back, but etcd's data has moved to the new series.
      do: Mend the cause, and run the upgrade again.
    CorefileRefused:
      exit: 2 or warning
      means: The release's CoreDNS would not start with the Corefile.
      do: The error gives the line, and what to write instead.
    RemovedApi:
      exit: warning
      means: A client has used an API that the release removes.
      do: Update that client first.

- group: Certificates and keys
  page: reference/keys.md
  identifiers:
    CertificateExpiring:
      exit: warning
      means: A certificate ends within 30 days. The kubelet's is reported only in the last tenth of its life.
      do: Run `joinctl certs renew all`.
      page: operate/certificates.md
    CertificateExpired:
      exit: '2'
      means: A certificate has expired.
      do: Run `joinctl certs renew all`. A worker needs a token.
      page: repair/expired-certificates.md
    CertificateUnreadable:
      exit: '2'
      means: A certificate's file holds no certificate.
      do: Restore it.
    CertificateDates:
      exit: 4 or warning
      means: A certificate is expired or not yet valid by this machine's clock.
      do: Check the clock. If it is right, renew the certificate.
      page: repair/expired-certificates.md
    ClockSkew:
      exit: 2 or warning
      means: >-
        The clock is over 5 minutes off the cluster's. From 30 s on it warns. A timed renewal ends with it if nothing is
        due by an API server's clock.
      do: Synchronise the clocks with NTP.
    TokenNeeded:
      exit: '2'
      means: >-
        The kubelet's certificate has expired or is not valid yet, and there is neither the CA's key nor a token to
        renew it with.
      do: Run `joinctl token create` on a control plane, and give that as `--token`.
      page: repair/expired-certificates.md
    MissingCA:
      exit: '2'
      means: A CA's certificate is not on disk; the phase that provides it has not run.
    InvalidCertificate:
      exit: '2'
      means: >-
        A certificate or key on disk is damaged, out of date, from another CA, lacks a name, or does not match its pair.
      do: Restore or renew the file, as the error says.
    ExternalCAIncomplete:
      exit: '2'
      means: A certificate or kubeconfig is missing, and its CA's key is not here to make it.
      do: Have the external CA sign it, and put it in place.
    ForeignKubeconfig:
      exit: '2'
      means: A kubeconfig in /etc/kubernetes is damaged or trusts another CA.
      do: Remove it, or run `joinctl reset` if this machine was in another cluster.
    KeyExists:
      exit: '2'
      means: '`certs generate-csr` or `encryption enable` would replace a file.'
      do: Name another folder, or move the file away.
    KeyNotOurs:
      exit: '2'
      means: >-
        joinctl cannot replace this key: it is an external CA's, an intermediate's, an external etcd's or a KMS's, or a
        flag names another.
      do: Replace it where it is managed.
    ServingRequestPending:
      exit: warning
      means: A kubelet's request for a serving certificate is not approved, or no control plane looks for it.
      do: doctor gives the reason.
    KubeletsUnverified:
      exit: warning
      means: The cluster has `serverTLSBootstrap`, and its API servers do not verify the kubelets yet.
      do: Run `joinctl apply` on each node, and then on each control plane again.
    EncryptionDiffers:
      exit: 2, or warning on a restore
      means: >-
        A joining control plane's encryption configuration is not the cluster's, or an API server would write with a key
        that another lacks.
      do: >-
        List the new key last and `apply` everywhere; then list it first and `apply` again. For a join, upload the
        certificates again.
      page: reference/changes.md
    EncryptionKeyMissing:
      exit: '2'
      means: >-
        The API server would lack an encryption key, or `identity`, that stored or restored data needs, or that a
        control plane writes with.
      do: Put the key back. `joinctl encryption rotate` retires a key safely.
      page: reference/changes.md
    TokensInvalidated:
      exit: 2 or warning; 1 after a restart
      means: The API server would refuse service account tokens that pods hold, by their issuer, audience or key.
      do: Give the new one beside the present one.
      page: reference/changes.md
    KeyStays:
      exit: warning
      means: All else went back, but an encryption key, an issuer or a signing key is in use.
      do: Put the flag that the warning names into the configuration.
      page: reference/changes.md
    NotEncrypted:
      exit: '2'
      means: There is no encryption key to rotate.
      do: Run `joinctl encryption enable`.
      page: operate/encryption.md
    NotRewritten:
      exit: '1'
      means: >-
        etcd still has objects under the earlier key, since a webhook or a policy refused their update. Both keys stay.
      do: Let the update through, or delete the object. Then run the command again.
      page: operate/encryption.md
    OldRevisionsKept:
      exit: '5'
      means: An etcd member could not be compacted and defragmented after a rewrite.
      do: Bring the member back, or remove it.
      page: operate/encryption.md
    RotationUnfinished:
      exit: 2 or warning
      means: A rotation is under way, and this job has to wait for its end.
      do: '`joinctl status` names the next node and its command.'
      page: repair/leaked-credential.md
    RotationMovedOn:
      exit: '2'
      means: This stage of a rotation can no longer be taken back.
      do: Finish the rotation.
      page: repair/leaked-credential.md
    RotationSealed:
      exit: '2'
      means: This control plane's keys do not open a rotation's record, or did not sign a renewal's certificate.
      do: Compare its keys with those of another control plane.
    RotationUnproven:
      exit: '5'
      means: A server does not accept the key that is to stay, although its node has reported the stage.
      do: Run `joinctl apply` there, and see that no flag names another file.
    OldKeyInUse:
      exit: warning
      means: '`--finish` would break these pods, tokens or nodes.'
      do: Restart those pods, empty those tokens and bring those nodes back first.
      page: repair/leaked-credential.md
    OldKeyAccepted:
      exit: 5 or 1
      means: A server still accepts the key that was dropped, or the cluster still signs with it.
      do: Run `joinctl doctor` on that control plane, and see that no flag names another file.

- group: etcd
  page: reference/etcd.md
  identifiers:
    EtcdCredentials:
      exit: '2'
      means: etcd's CA or the healthcheck client certificate is not on this machine.
      do: Run it on a control plane.
    EtcdUnreachable:
      exit: '5'
      means: No etcd member answers, or etcd has no quorum.
      do: Bring most control planes back, and open ports 2379 and 2380 between them.
      page: repair/lost-quorum.md
    EtcdNoQuorum:
      exit: 2, or warning
      means: etcd has lost its quorum.
      do: Bring members back. If they are gone for good, run `joinctl etcd recover`.
      page: repair/lost-quorum.md
    EtcdLeaderless:
      exit: '2'
      means: A member answers, and knows of no leader.
      do: Check that it reaches the others on port 2380.
      page: repair/lost-quorum.md
    EtcdMemberDead:
      exit: '2'
      means: A voting member does not answer, or has this machine's address and no data here.
      do: Bring it back, or remove that control plane.
      page: repair/dead-control-plane.md
    EtcdLearner:
      exit: warning
      means: A learner has not been promoted, and keeps other control planes from joining.
      do: Run its join again, or remove it with `etcd remove`.
    EtcdLearnerInTheWay:
      exit: '5'
      means: Another machine's learner did not finish joining.
      do: Run that machine's join again, or remove its learner with `etcd remove`.
    EtcdRefused:
      exit: '5'
      means: etcd kept declining to add, promote or remove a member.
      do: Run the command again once every member is healthy.
    EtcdNotStarted:
      exit: '5'
      means: This machine's etcd learner never answered.
      do: Read etcd's log, and check that the others reach port 2380 here.
    EtcdNameTaken:
      exit: '2'
      means: A live member on another machine has this node's name or peer URL.
      do: Give another `--node-name`, or reset that machine.
    EtcdForeignData:
      exit: '2'
      means: The data directory holds the data of a member that is not in this cluster.
      do: Run `joinctl reset`, if that data can go.
    EtcdMemberRemoved:
      exit: '1'
      means: Someone has removed this machine's member.
      do: Run `joinctl reset`, and join again.
    EtcdMemberRemains:
      exit: 2, or warning
      means: >-
        reset, or a failed join, cannot remove this machine's member: etcd does not answer, or the rest would have no
        quorum.
      do: >-
        Bring the others back, or run `etcd remove` on one of them. Ignore it if the cluster is gone for good, or has
        been recovered without this machine.
    EtcdDataKept:
      exit: warning
      means: reset has left etcd data that it cannot show to be this node's. It may be an external etcd's.
      do: Delete it yourself, if it is not.
    EtcdManifest:
      exit: '1'
      means: The etcd manifest does not give the member's URLs and data directory.
      do: Put the manifest back.
    EtcdMemberAlive:
      exit: '2'
      means: '`etcd remove` was given a healthy voter without `--force`.'
      do: Run `joinctl reset` on its machine, or add `--force`.
    EtcdQuorumAtRisk:
      exit: '2'
      means: Without this member, the voters that answer would not be a majority. `--force` does not change that.
      do: Bring back or remove the dead member first.
    EtcdLastMember:
      exit: '2'
      means: The only voter cannot be removed.
      do: To take the cluster down, run `joinctl reset`.
    EtcdUnknownMember:
      exit: '3'
      means: No member, or more than one, has that name or ID.
      do: '`joinctl etcd members` lists them.'
    EtcdAlarm:
      exit: '2'
      means: 'etcd has raised an alarm: its database is full or corrupt.'
      do: For NOSPACE, run `joinctl etcd defrag --compact`. For CORRUPT, do what doctor says.
      page: repair/etcd.md
    EtcdNearQuota:
      exit: warning
      means: The database is at 80% of its quota.
      do: Run `joinctl etcd defrag --compact`.
      page: repair/etcd.md
    EtcdPeerURL:
      exit: 2 or warning
      means: etcd lists a member at another peer URL than its manifest's. It only warns if the listed one answers too.
      do: Run `joinctl etcd set-peer-url` on that member's machine.
      page: repair/etcd.md
    EtcdSplitBrain:
      exit: '2'
      means: Control planes serve two clusters, each with a quorum.
      do: Choose one. Reset and rejoin the machines of the other.
      page: repair/lost-quorum.md
    EtcdOldMember:
      exit: 2 or warning
      means: A member is outside the cluster that has the quorum. It only warns if just its Node and pod are left.
      do: Reset that machine, and join it again.
      page: repair/lost-quorum.md
    ExternalEtcdVersion:
      exit: '2'
      means: An external etcd endpoint does not answer, or is older than 3.4.13.
    ExternalEtcdClientCertificates:
      exit: '2'
      means: A file named in `etcd.external` is missing.
      do: Put it there.

- group: Restore and recovery
  page: repair/restore.md
  identifiers:
    SnapshotUnreadable:
      exit: '3'
      means: The file is missing or compressed, or is neither a snapshot nor an archive.
    SnapshotCorrupt:
      exit: 3; 2 while saving
      means: A snapshot or an archive is cut short, or does not match its hash.
      do: Copy it again, or use an earlier one.
    SnapshotUnsafe:
      exit: '3'
      means: >-
        An archive has an entry with `..`, an absolute path or a setuid mode, or one that is a link, a device or a
        duplicate.
      do: Use an archive as joinctl wrote it.
    SnapshotUnhashed:
      exit: '2'
      means: The snapshot has no hash, like a copied `member/snap/db`.
      do: Ignore it if you trust the copy.
    SnapshotForeign:
      exit: '2'
      means: >-
        The snapshot does not hold this cluster's CA. In a plain one, that cannot be seen if ConfigMaps are encrypted.
      do: Check the file and the machine.
    SnapshotTooNew:
      exit: '2'
      means: The snapshot is from a later minor release of etcd.
      do: Restore it on that release.
    EtcdNotHere:
      exit: '2'
      means: This machine is a worker or has external etcd, or it is empty and the file is no archive.
      do: Run it on a control plane, or give an archive.
    EtcdMembersRunning:
      exit: '2'
      means: Other members run and are a quorum without this one, so they would outlast a restore as a second cluster.
      do: Reset those machines first.
    EtcdHasQuorum:
      exit: '2'
      means: '`etcd recover` found a quorum, with or without this member. Nothing overrides that.'
      do: Remove the dead control planes instead.
      page: repair/lost-quorum.md
    EtcdNewerMember:
      exit: '2'
      means: Another member that answers has a higher revision.
      do: Recover there.
      page: repair/lost-quorum.md
    EtcdMemberStarting:
      exit: '2'
      means: Another member runs and does not answer, as etcd does when it has started without a quorum.
      do: Compare what `joinctl etcd recover --dry-run` says on each, and recover at the highest revision.
      page: repair/lost-quorum.md
    EtcdPartitioned:
      exit: '2'
      means: Enough members answer for a quorum, and they elect no leader.
      do: Mend the network between them.
      page: repair/lost-quorum.md
    EtcdNoData:
      exit: '2'
      means: This member's database is missing or unreadable.
      do: Recover on another member, or restore a snapshot.
      page: repair/lost-quorum.md
    EtcdProgramFailed:
      exit: 1; 5 after 30 minutes
      means: >-
        No image of etcd has a program that restores, that program failed, or etcd cannot apply the member's log. The
        control plane starts again on its old data.
      do: Correct what its log lines name.
    EndpointLost:
      exit: '2'
      means: The cluster's endpoint was the address of the machine that is gone.
      do: Give the new machine that address.
    OldAddress:
      exit: warning
      means: An argument, a patch or a restored file has the old machine's address.
      do: Correct it after the restore.

- group: Removing a node
  page: operate/remove-node.md
  identifiers:
    OwnNode:
      exit: '2'
      means: '`node remove` was given this machine.'
      do: Run it on another control plane.
    LastControlPlane:
      exit: '2'
      means: '`node remove` was given the machine with the last API server that works.'
      do: Join another control plane first.
    UnknownNode:
      exit: warning or 3
      means: >-
        No Node has that name. `node remove` only warns, unless it is the name of an etcd member whose Node has another.
      do: '`joinctl status` lists the names.'
    UnmanagedPods:
      exit: '2'
      means: A drain would evict pods that no controller starts again.
      do: Delete or move them first.
    EvictionRefused:
      exit: '5'
      means: At the deadline of a drain, a disruption budget still refuses.
      do: Run it again. For `node remove`, `--skip-phases=drain` deletes the pods with the Node.
    PodsRemain:
      exit: '5'
      means: At the deadline of a drain, a pod has not ended.
      do: Run it again, with a longer `--timeout`.
    PodsLeft:
      exit: '1'
      means: The runtime did not remove some pods.
      do: Restart the runtime, and reset again.
    StillMounted:
      exit: '1'
      means: >-
        A mount below the kubelet's folder is busy, or another folder to be emptied holds a mount. Nothing in that
        folder is deleted.
      do: 'End what uses the mount. `unmountFlags: [MNT_DETACH]` in a ResetConfiguration detaches a busy one.'
    UnsafeFolder:
      exit: '3'
      means: '`--cert-dir` or etcd''s data directory is a system folder, such as `/etc`.'
      do: Correct the path.
    NodeNotOurs:
      exit: '2'
      means: >-
        The Node of this name reports another machine's ID or is alive at other addresses, or this disk is a clone.
      do: Leave out `--delete-node`.
    UnfinishedReset:
      exit: '2'
      means: A reset of this machine was cut short.
      do: Run `joinctl reset` again.
    IgnoredDocument:
      exit: warning
      means: reset's `--config` has no ResetConfiguration.

- group: cloud-init
  page: reference/cloud-init.md
  identifiers:
    TemplateValueMissing:
      exit: '3'
      means: A placeholder such as `{region}` has no value in this machine's instance data.
      do: Use one of the names that the error lists.
    InstanceDataMissing:
      exit: '3'
      means: A template or `--provider-id auto` needs cloud-init's instance data, which is absent or broken.
      do: Write the value itself.
    ProviderIDUnknown:
      exit: '3'
      means: '`--provider-id auto` does not know this cloud, or its data does not settle the ID.'
      do: Give the ID, or a template for it.
    InvalidSecrets:
      exit: '3'
      means: A file in the folder of `certs new-cluster` is missing, damaged or does not match the others.
    SecretsInUserData:
      exit: warning
      means: The printed user data holds a token or a key, and stays readable.
      do: Let the node fetch it, with `--token-command` and the like.
    UserDataTooLarge:
      exit: warning
      means: The user data is above the 16 KiB that AWS allows.
      do: Compress it with gzip.
    NotCarried:
      exit: warning
      means: A path in the configuration is not on this machine, so the node's image must have it.
    NotInstalled:
      exit: '2'
      means: 'User data: joinctl is not on the image, and there is no `--install-from`.'
    DownloadFailed:
      exit: '5'
      means: 'User data: the `--install-from` URL could not be fetched.'
    ChecksumMismatch:
      exit: '4'
      means: 'User data: the downloaded file has another SHA-256.'
    SecretCommandFailed:
      exit: warning
      means: 'User data: a `--*-command` failed or printed nothing.'
    OtherCA:
      exit: '2'
      means: 'User data: the first node already has a different CA.'
    CAKeyMissing:
      exit: '3'
      means: 'User data: the first node has the CA''s certificate but did not get its key.'

- group: Without an agent
  page: reference/agentless.md
  identifiers:
    PatchNotApplicable:
      exit: warning or 3
      means: >-
        With `--disable-agent`, part of a patch needs a kubelet. It is an error if the component could not start without
        it.
    NoFreePort:
      exit: '2'
      means: No port from 20000 to 29999 is free for a control plane in a `--data-dir`.
    OtherUser:
      exit: '2'
      means: The control plane in this `--data-dir` was made by another user.
      do: Run it as that user.
    StillRunning:
      exit: 1 or 2
      means: >-
        A control plane without an agent runs, and has to be stopped first or cannot be restarted by a renewal from here
        (2), or cannot be stopped from here (1).
    NotRunning:
      exit: '1'
      means: The supervisor of a control plane without an agent did not start, or has ended.
      do: Read its logs, and run `init` again.

- group: Any command
  page: repair/diagnose.md
  identifiers:
    InvalidFlag:
      exit: '3'
      means: A flag or argument is unknown, or has a bad value.
      do: See the command's `--help`.
      page: reference/commands.md
    NotConfirmed:
      exit: '1'
      means: A question was not answered with y, or there is no terminal to ask on.
      do: Add `--yes`, or `--force` for reset.
      page: reference/commands.md
    AlreadyRunning:
      exit: '5'
      means: Another joinctl is changing this machine.
      do: Wait for that run.
    Interrupted:
      exit: '1'
      means: A signal or Ctrl-C ended the run.
      do: Run the same command again.
    Timeout:
      exit: '5'
      means: A wait ran out.
      do: Run the same command again. On a slow machine, raise `timeouts`.
    UndoFailed:
      exit: warning
      means: A failed run could not take one of its steps back.
      do: Do what the warning says, then run `joinctl doctor`.
    UnreadableRecord:
      exit: '1'
      means: A file of joinctl's own is damaged, or from a newer joinctl.
      do: Use the joinctl that wrote it.
      page: reference/compatibility.md
    FileAccess:
      exit: '1'
      means: A file cannot be read or written.
    ProgramMissing:
      exit: '1'
      means: A program such as `systemctl` is absent.
    ProgramFailed:
      exit: '1'
      means: A program such as `systemctl` failed.
    CannotUnpack:
      exit: '1'
      means: >-
        The single file has no private folder to unpack in, is cut short, or is for another processor. It is told in
        text only.
      do: Copy it again, or set `JOINCTL_UNPACK_DIR`.
      page: reference/machines.md
    InternalError:
      exit: '1'
      means: A fault in joinctl.
      do: Run the command again with `--v=5`, and report the traceback.
