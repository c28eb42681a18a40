"""Configurations to put to both tools: each is a kind and the rest of its document, in YAML's flow style."""

INIT, CLUSTER, JOIN, RESET = "InitConfiguration", "ClusterConfiguration", "JoinConfiguration", "ResetConfiguration"
TOKEN = "abcdef.0123456789abcdef"
PIN = "sha256:" + "aB" * 32
DISCOVERY = f"discovery: {{bootstrapToken: {{token: {TOKEN}, apiServerEndpoint: 'cp:6443', caCertHashes: ['{PIN}']}}}}"
FILES = "caFile: /a, certFile: /b, keyFile: /c"


def each(kind, template, *values):
    return [(kind, template.replace("@", str(value))) for value in values]


def by_token(fields):
    return f"discovery: {{bootstrapToken: {{{fields}}}}}"


def masked(flag, size, subnet):
    arguments = f"controllerManager: {{extraArgs: [{{name: {flag}, value: '{size}'}}]}}"
    return CLUSTER, f"networking: {{podSubnet: '{subnet}'}}\n{arguments}"


# Both tools accept these, or both refuse them.
AGREED = [
    *each(INIT, "nodeRegistration: {name: @}", "a", "Node-1.Example.com", "a_b", "-a", "a.", "'a b'", 5, "null", "''"),
    *each(INIT, "nodeRegistration: {criSocket: '@'}", "/run/a.sock", "unix:///run/a.sock"),
    *each(INIT, "nodeRegistration: {@}", "Name: a", "imagePullSerial: no", "imagePullSerial: 'no'", "labels: {}"),
    *each(
        INIT, "nodeRegistration: {taints: @}", "[]", "null", "{}", "['a:NoSchedule']", "[{key: a, effect: NoExecute}]"
    ),
    *each(INIT, "nodeRegistration: {taints: [{key: a, effect: NoSchedule, @}]}", "operator: Exists", "value: true"),
    *each(INIT, "nodeRegistration: {imagePullPolicy: @}", "Never", "never", "''"),
    *each(INIT, "nodeRegistration: {kubeletExtraArgs: @}", "{v: '2'}", "[{name: v, value: 2}]", "[{value: a}]", "[]"),
    *each(INIT, "localAPIEndpoint: {bindPort: @}", 0, 443, 65535, 65536, -1, "'6443'", "6443.0", "1.5"),
    *each(INIT, "localAPIEndpoint: {advertiseAddress: '@'}", "10.0.0.1", "0.0.0.0", "::", "a.b", "10.0.0.1:1"),
    *each(INIT, "localAPIEndpoint: {advertiseAddress: '@'}", "127.0.0.1", "10.0.0.256"),
    *each(INIT, "certificateKey: '@'", "ab" * 32, "AB" * 32, "ab" * 31, "xy" * 32),
    *each(INIT, "bootstrapTokens: [{token: '@'}]", TOKEN, TOKEN.upper(), TOKEN[1:], TOKEN + " ", "${TOKEN}"),
    *each(
        INIT,
        f"bootstrapTokens: [{{token: {TOKEN}, @}}]",
        *("ttl: 0s", "ttl: '0'", "ttl: 0", "ttl: 1d", "ttl: 1h30m", "expires: soon"),
        *("ttl: 1h, expires: 2040-01-01T00:00:00Z", "usages: [signing]", "usages: [authentication]", "usages: []"),
        *("usages: [other, authentication]", "groups: ['system:masters']", "groups: ['system:bootstrappers:a']"),
    ),
    (INIT, "bootstrapTokens: [{ttl: 1h}]"),
    *each(INIT, "@", "timeouts: {discovery: 1m}", "timeouts: {discovery: 60}", "networking: {}", "metadata: {name: a}"),
    *each(INIT, "@", "skipPhases: [addon/kube-proxy]", "skipPhases: addon", "dryRun: true", "patches: /a"),
    *each(CLUSTER, "networking: {serviceSubnet: '@'}", "10.0.0.0/11", "10.0.0.0/12", "10.0.0.0/28", "10.0.0.0/29"),
    *each(
        CLUSTER, "networking: {serviceSubnet: '@'}", "fd00::/108", "fd00::/107", "fd00::/64", "10.0.0.9/16", "10.0.0.0"
    ),
    *each(CLUSTER, "networking: {serviceSubnet: '10.0.0.0/16,@'}", "fd00::/112", " fd00::/112", "10.1.0.0/16", ""),
    *each(CLUSTER, "networking: {podSubnet: '@'}", "10.244.0.0/24", "10.244.0.0/25", "11.0.0.0/8", "12.0.0.0/7"),
    *each(CLUSTER, "networking: {podSubnet: '@'}", "fd00::/48", "fd00::/47", "fd00::/64", "fd00::/65", "a/16"),
    *each(CLUSTER, "networking: {podSubnet: '@'}", "10.244.0.0/16,fd00::/56", "10.244.0.0/255.255.0.0"),
    masked("node-cidr-mask-size", 26, "10.244.0.0/16"),
    masked("node-cidr-mask-size-ipv4", "x", "10.244.0.0/16"),
    masked("node-cidr-mask-size-ipv4", 26, "10.244.0.0/25"),
    masked("node-cidr-mask-size-ipv6", 120, "10.244.0.0/16,fd00::/112"),
    masked("node-cidr-mask-size-ipv6", 120, "10.244.0.0/16,fd00::/56"),
    *each(CLUSTER, "networking: {dnsDomain: '@'}", "a.b", "A.b", "a.b.", "a_b"),
    *each(CLUSTER, "controlPlaneEndpoint: '@'", "lb", "lb:443", "LB:443", "10.0.0.1", "fd00::1", "[fd00::1]:443"),
    *each(CLUSTER, "controlPlaneEndpoint: '@'", "[fd00::1]", "https://lb:443", "lb:0", "lb:x", "lb:", ":443", "lb.:1"),
    *each(CLUSTER, "apiServer: {certSANs: ['@']}", "A.b", "*.A.b", "a.*.b", "::1", "a:1", "", "a_b", "{{ name }}"),
    *each(
        CLUSTER, "apiServer: {@}", "certSans: []", "timeoutForControlPlane: 4m", "extraArgs: [{name: v, value: '2'}]"
    ),
    *each(CLUSTER, "scheduler: {extraEnvs: [{name: A, @}]}", "value: b", "value: 1", "other: b"),
    *each(CLUSTER, "scheduler: {extraVolumes: [{name: a, hostPath: /a, mountPath: /a, @}]}", "pathType: File", "ro: 1"),
    *each(CLUSTER, "imageRepository: '@'", "a.b:5000/c/d", "a", "https://a.b", "a.b/", "a.b/C", "[fd00::1]:5000/a"),
    *each(CLUSTER, "dns: {@}", "imageRepository: 'a b'", "imageTag: v1.12.0", "disabled: true", "type: CoreDNS"),
    *each(CLUSTER, "encryptionAlgorithm: @", "RSA-4096", "ECDSA-P256", "rsa-2048"),
    *each(CLUSTER, "certificatesDir: @", "/a", "a"),
    *each(CLUSTER, "certificateValidityPeriod: @", "1h", "1y", "100000h"),
    *each(CLUSTER, "featureGates: {@}", "Nope: true", "PublicKeysECDSA: true", "PublicKeysECDSA: 'true'"),
    *each(CLUSTER, "featureGates: {@}", "EtcdLearnerMode: true", "EtcdLearnerMode: false", "NodeLocalCRISocket: true"),
    (CLUSTER, "featureGates: {WaitForAllControlPlaneComponents: false}"),
    *each(CLUSTER, "etcd: {local: {@}}", "dataDir: a", "dataDir: /a", "serverCertSANs: [A]", "peerCertSANs: [a]"),
    *each(CLUSTER, "etcd: {external: {endpoints: ['http://a:1'], @}}", "", FILES, "caFile: /a"),
    *each(CLUSTER, "etcd: {external: {endpoints: ['https://a:1'], @}}", "", FILES, "caFile: /a", "caFile: a"),
    *each(CLUSTER, "etcd: {external: {endpoints: ['https://a:1'], @}}", "certFile: /b", "certFile: /b, keyFile: /c"),
    *each(CLUSTER, "etcd: {external: {endpoints: @}}", "['10.0.0.1:2379']", "['https://a:x']"),
    (CLUSTER, "etcd: {local: {}, external: {endpoints: ['http://a:1']}}"),
    *each(
        JOIN, f"{DISCOVERY}\n@", "", "controlPlane: {}", "controlPlane: true", "caCertPath: /a.crt", "caCertPath: /a"
    ),
    *each(JOIN, f"{DISCOVERY}\ncontrolPlane: {{@}}", "certificateKey: a", "localAPIEndpoint: {bindPort: 70000}"),
    *each(JOIN, "@", "", "discovery: {file: {}}", "discovery: {file: {kubeConfigPath: 'http://a/b'}}"),
    *each(JOIN, "discovery: {file: {kubeConfigPath: 'https://a/b'}, @}", "", "tlsBootstrapToken: a", "timeout: 1m"),
    *each(
        JOIN,
        by_token(f"token: {TOKEN}, unsafeSkipCAVerification: true, apiServerEndpoint: '@'"),
        *("a:1", "A.b:1", "a", "[::1]:1", "::1", ""),
    ),
    (JOIN, by_token(f"token: {TOKEN}, apiServerEndpoint: 'a:1'")),
    (JOIN, by_token("unsafeSkipCAVerification: true, apiServerEndpoint: 'a:1'")),
    *each(RESET, "@", "force: true", "certificatesDir: a", "unmountFlags: [MNT_DETACH]", "unmountFlags: [LAZY]"),
]

# `kubeadm config validate` lets these through, and the run or the node fails later. With each, joinctl's error.
STRICTER = [
    (INIT, "nodeRegistration: {criSocket: 'tcp://a:1'}", "InvalidCRISocket"),
    (INIT, "localAPIEndpoint: {advertiseAddress: 'fe80::1'}", "InvalidAddress"),
    (INIT, "localAPIEndpoint: {advertiseAddress: 'fd00::1'}", "AddressFamily"),
    (CLUSTER, "etcd: {external: {endpoints: []}}", "InvalidAddress"),
    (*masked("node-cidr-mask-size", 22, "10.244.0.0/23"), "NodeMaskMismatch"),
    (INIT, "nodeRegistration: {taints: [{key: a, effect: Never}]}", "InvalidTaint"),
    (INIT, "nodeRegistration: {kubeletExtraArgs: [{name: network-plugin, value: cni}]}", "UnknownFlag"),
    (INIT, "nodeRegistration: {kubeletExtraArgs: [{name: node-ip, value: $IP}]}", "UnrenderedTemplate"),
    (INIT, "patches: {directory: /nonexistent}", "PatchUnreadable"),
    (CLUSTER, "scheduler: {extraArgs: [{name: policy-configmap, value: a}]}", "UnknownFlag"),
    (CLUSTER, "apiServer: {extraArgs: [{name: feature-gates, value: Nope=true}]}", "UnknownFeatureGate"),
    (CLUSTER, "apiServer: {extraVolumes: [{name: a.yaml, hostPath: /a, mountPath: /a}]}", "InvalidValue"),
    (CLUSTER, "networking: {podSubnet: 10.96.0.0/16}", "SubnetOverlap"),
    (CLUSTER, "featureGates: {RootlessControlPlane: true}", "UnsupportedFeatureGate"),
    (JOIN, by_token(f"token: {TOKEN}, apiServerEndpoint: 'a:1', caCertHashes: [abc]"), "InvalidPin"),
    (JOIN, DISCOVERY.replace("cp:", "https://cp:").replace(":6443", ""), "InvalidAddress"),
    (
        JOIN,
        DISCOVERY + "\nnodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: node-role.kubernetes.io/a=}]}",
        "RestrictedLabel",
    ),
]

# kubeadm refuses these sound ones: it overlooks the single-stack mask flag, and adds a TTL before it looks for one.
MORE_LENIENT = [
    masked("node-cidr-mask-size", 26, "10.244.0.0/25"),
    (INIT, f"bootstrapTokens: [{{token: {TOKEN}, expires: 2040-01-01T00:00:00Z}}]"),
]
