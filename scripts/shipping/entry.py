"""Where the bundled joinctl starts. It first removes the launcher's and PyInstaller's traces from the environment."""

import os
import sys

sys.argv[0] = os.environ.pop("_JOINCTL_CALLED_AS", sys.argv[0])

# The loader has read this by now. Programs that joinctl runs must get the system's libraries, not the bundle's.
os.environ.pop("LD_LIBRARY_PATH", None)
if "LD_LIBRARY_PATH_ORIG" in os.environ:
    os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG")
# With these, a child that PyInstaller also made, such as a cloud's credential plugin, would not set itself up.
for name in [name for name in os.environ if name.startswith("_PYI_")]:
    del os.environ[name]

if sys.argv[1:2] == ["--agentless-supervisor"]:
    import runpy

    del sys.argv[1]
    runpy.run_module("joinctl.agentless.supervisor", run_name="__main__")
else:
    from joinctl.__main__ import main

    main()
