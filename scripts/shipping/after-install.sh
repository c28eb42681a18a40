# The drop-in replaces ExecStart, so it goes only on the unit of Kubernetes' own kubelet package, as that comes.
folder=/usr/lib/systemd/system/kubelet.service.d
own=/etc/systemd/system/kubelet.service
if grep -qsx 'ExecStart=/usr/bin/kubelet' /usr/lib/systemd/system/kubelet.service /lib/systemd/system/kubelet.service &&
  [ ! -e $own ] && ! grep -qs '^ExecStart=' $own.d/0[0-8]*.conf $folder/0[0-8]*.conf; then
  mkdir -p $folder
  ln -sf /usr/share/joinctl/kubelet.service.d/09-joinctl.conf $folder/
fi
[ ! -d /run/systemd/system ] || systemctl daemon-reload || true
