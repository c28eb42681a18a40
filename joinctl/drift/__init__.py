"""How a running node differs from its plan, for diff, apply and adopt. Nothing here changes anything."""
