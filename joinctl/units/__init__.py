"""systemd's file formats, read as systemd reads them."""
