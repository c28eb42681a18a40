# dpkg says "remove" and rpm says 0. All else is an upgrade.
case $1 in remove | 0) ;; *) exit 0 ;; esac
link=/usr/lib/systemd/system/kubelet.service.d/09-joinctl.conf
kept=/etc/systemd/system/kubelet.service.d
# A node that has no other drop-in would come up outside its cluster at the kubelet's next start.
if [ -e $link ] && [ -e /etc/kubernetes/kubelet.conf ] && [ ! -e $kept/09-joinctl.conf ] &&
  [ ! -e $kept/10-kubeadm.conf ] && [ ! -e ${link%/*}/10-kubeadm.conf ]; then
  mkdir -p $kept
  cp $link $kept/
fi
rm -f $link
rmdir ${link%/*} 2>/dev/null || true
for timer in /usr/lib/systemd/system/joinctl-*.timer; do
  systemctl --quiet disable "${timer##*/}" 2>/dev/null || true
  [ ! -d /run/systemd/system ] || systemctl stop "${timer##*/}" || true
done
