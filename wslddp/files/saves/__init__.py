"""The policy of `--share`: a save is a state of the whole folder, and it is whole once the script trains again.

While an attempt runs, each PC's `watcher` notes its saves in a `journal`. Afterwards the controller's `exchange` has
the `judge` choose one, has each PC settle on it, and gives the PCs what the `merge` of their ledgers says.
"""
