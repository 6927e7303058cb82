"""--balance: cut each step's samples unevenly between the ranks, and weight each rank's gradient by its share.

`loaders` cuts, `balancer` weights and has the ranks agree, and `shares` decides. Only `shares` and `obstacles`
work without torch.
"""
