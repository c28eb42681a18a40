"""The edge towards the cluster: the API server, discovery and etcd."""
