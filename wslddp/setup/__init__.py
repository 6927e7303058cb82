"""Setup, refresh and undo are one reconcile: observe, choose a target, plan the difference, apply, observe again."""
