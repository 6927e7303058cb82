"""`wslddp verify`: survey the network, compare the PCs' software, and run a real all-reduce."""
