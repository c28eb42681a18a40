"""What `joinctl doctor` concludes from what it has read. The reading is in the two `examination` modules."""
