"""What the system that wslddp runs on can tell about itself: its interfaces, ports, names and hardware."""
