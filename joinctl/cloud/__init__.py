"""Values from cloud-init's instance data, and user data that runs joinctl at first boot."""
