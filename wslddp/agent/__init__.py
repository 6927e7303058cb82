"""`wslddp agent`, through which a seat works on each PC: both of its ends, and what they say."""
