"""etcd: its members, its client, and what its own files say."""
