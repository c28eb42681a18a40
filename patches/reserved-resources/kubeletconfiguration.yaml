# Keeps pods from starving the system and the kubelet. Sized for a node of 2 to 4 cores and 4 to 16 GiB.
systemReserved:
  cpu: 100m
  memory: 256Mi
kubeReserved:
  cpu: 100m
  memory: 512Mi
# All five signals, because setting one switches off the defaults of the others. Only memory differs from its default.
evictionHard:
  memory.available: 256Mi
  nodefs.available: 10%
  nodefs.inodesFree: 5%
  imagefs.available: 15%
  imagefs.inodesFree: 5%
