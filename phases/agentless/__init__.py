"""How init and reset run a control plane as host processes."""
